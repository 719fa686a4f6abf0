"""csrc/dmm/ in dense NumPy, for plans with mini-batches, with other solvers for its two QPs."""

import numpy as np
from dense_reference import finite_difference, gaussian
from scipy import optimize, sparse
from sklearn.svm import SVC


def embed(plan, A, rows=slice(None)):
    Z = plan.points[rows] @ A.T
    if plan.softening is None:
        return Z
    return Z / np.sqrt(np.sum(Z**2, axis=1, keepdims=True) + plan.softening)


def signs_of(plan, codes):
    return np.where(codes == np.arange(plan.n_classes == 2, plan.n_classes)[:, None], 1, -1)


def svm(plan, K, codes, weights):
    used, signs = np.flatnonzero(weights), signs_of(plan, codes)
    beta, intercepts = np.zeros(signs.shape), np.zeros(len(signs))
    for m, y in enumerate(signs):
        fit = SVC(C=plan.C, kernel="precomputed", tol=1e-9)
        fit.fit(K[np.ix_(used, used)], y[used], weights[used])
        beta[m, used[fit.support_]], intercepts[m] = fit.dual_coef_[0], fit.intercept_[0]
    return beta, K @ beta.T + intercepts


def soft_labels(step, scores, known):
    def balanced(odds):
        factors = np.ones(odds.shape[1])
        for _ in range(6):
            factors = (step.shares / np.mean(odds.T / (odds @ factors), axis=1)) ** step.balancing
        labels = odds * factors / (odds @ factors)[:, None]
        labels[known >= 0] = np.eye(len(factors))[known[known >= 0]]
        return labels

    F = np.c_[-scores, scores] if scores.shape[1] == 1 else scores - scores.mean(1, keepdims=True)
    start = labels = balanced(np.exp((F - F.max(axis=1, keepdims=True)) / step.temperature))
    graph = sparse.csr_matrix(step.graph[:3], (len(F), len(F)))
    for _ in range(step.smoothing_steps):
        labels = step.smoothing * graph @ labels + (1 - step.smoothing) * start
    return balanced(labels**2)


def factors(plan, K, scores):
    step, n = plan.weighting, plan.n_source
    p, codes = plan.weights[:n] / plan.weights[:n].sum(), plan.codes[:n]
    loss = np.maximum(1 - signs_of(plan, codes).T * scores[:n], 0).sum(axis=1)
    if step.centres_loss:
        loss -= (np.bincount(codes, p * loss) / np.bincount(codes, p))[codes]
    h = K[:n, n:].mean(axis=1) - step.loss_factor * loss / (2 * plan.mmd_weight)
    H, g = n * (np.outer(p, p) * K[:n, :n] + np.diag(step.ridge * p)), n * p * (h + step.ridge)
    by_class = np.eye(plan.n_classes)[:, codes] * p
    return optimize.minimize(
        lambda a: (a @ H @ a / 2 - g @ a, H @ a - g),
        np.ones(n),
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(0, step.max_weight),
        constraints=[
            optimize.LinearConstraint(p, 1, 1),
            optimize.LinearConstraint(by_class, step.least_class_weight * by_class.sum(axis=1)),
        ],
        options={"ftol": 1e-15, "maxiter": 2000},
    ).x


def step_on_batch(plan, A, phase, gamma, beta, weights, labels):
    n, m = plan.n_source, len(plan.points) - plan.n_source
    sizes = [min(count, plan.batch_size) for count in (n, m)]
    s, t = ((np.arange(k) * c + int(phase * c)) // k for c, k in zip((n, m), sizes, strict=True))
    rows = np.r_[s, n + t]
    seen = ~(plan.held_out & plan.is_blind)
    masses = [(weights[s], np.ones(len(t)), 1)]
    for c, column in enumerate([] if labels is None else labels.T):
        masses.append((weights[s] * (plan.codes[s] == c) * seen[s], column[t], column.mean()))
    forms = [(np.r_[a / a.sum(), -b / b.sum()], plan.mmd_weight * part) for a, b, part in masses]
    for duals in [] if plan.two_step else beta:
        stands_for = np.repeat(np.divide([n, m], sizes), sizes)
        forms.append((duals[rows] * stands_for, -1 / (2 * plan.C * plan.weights[:n].sum())))

    def objective(A):
        K = gaussian(embed(plan, A, rows), embed(plan, A, rows), gamma)
        return sum(factor * v @ K @ v for v, factor in forms)

    gradient = finite_difference(objective, A)
    gradient -= gradient @ A.T @ A
    Q, R = np.linalg.qr((A - plan.step_length * gradient / np.linalg.norm(gradient)).T)
    return (Q * np.sign(R.diagonal())).T


def run_rounds(plan):
    """Return the projection, the weights, the scores and the rehearsed scores."""
    n, A, labels = plan.n_source, plan.start, None
    codes, weights, guessed = plan.codes.copy(), plan.weights.copy(), plan.codes < 0
    for number, phases in enumerate([*plan.phases, None], 1):
        Z = embed(plan, A)
        gamma = plan.gamma or plan.gamma_factor / Z.var(axis=0).sum()
        K = gaussian(Z, Z, gamma)
        beta, scores = svm(
            plan, K, codes, weights * ~(plan.held_out & (plan.is_blind and phases is not None))
        )
        if phases is None:
            return A, weights, scores, svm(plan, K, codes, weights * ~plan.held_out)[1]
        rounds_left = len(plan.phases) - number
        if step := plan.labelling:
            labels = soft_labels(step, scores[n:], plan.codes[n:])
            lead = np.diff(np.sort(labels)[:, -2:]).ravel()
            joins = np.arange(len(lead)) % step.turns == int(phases[0] * step.turns)
            pseudo = step.pseudo_weight * number / len(plan.phases) * lead / lead.mean()
            codes[guessed] = labels.argmax(axis=1)[guessed[n:]]
            weights[guessed] = (pseudo * (joins | (rounds_left == 0)))[guessed[n:]]
        if plan.weighting and rounds_left % plan.weighting.period == 0:
            weights[:n] = plan.weights[:n] * factors(plan, K, scores)
            weights[weights < 1e-9] = 0
        for phase in phases[1:]:
            A = step_on_batch(plan, A, phase, gamma, beta, weights, labels)
