"""What a few target labels say of a model's residuals: Gaussian-process regression.

The residual at row i, whose usual size in the source is sᵢ, is taken to be

    σ·(b + Σⱼ βⱼ·zᵢⱼ + sᵢʰ·g(xᵢ) + sᵢʰ·εᵢ),

with an offset b, a trend βⱼ in each block zⱼ of columns, a smooth g and noise ε. σ has a prior that
is flat in its logarithm, and h one that is flat from 0 to 1. The variances of b, each βⱼ and g are
unknown too: their logarithms, and h, are averaged over a fixed set of trials by their evidence.
Rows that the others then predict badly are taken as noisier, by one step towards Student's t.
Nothing iterates.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, special
from scipy.stats import qmc

from shiftmatch.base import defaults
from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.types import Array

# The deviations of the variances' logarithms, which are wide enough to let the labels decide
_OFFSET_DEVIATION, _TREND_DEVIATION = 2.5, 1.5
_TRIALS, _TRIAL_ROWS = 256, 128


class Posterior(NamedTuple):
    """The posterior mean is ``offset``, plus each kernel times its coefficients.

    That of g is then multiplied by s to the ``power``.
    """

    offset: float
    trends: Array
    local: Array
    power: float


@dataclass(frozen=True)
class ResidualGP:
    """The kernels, one for each block and one for g, are about 1 on their diagonals."""

    values: Array
    weights: Array
    sizes: Array
    trends: Array
    local: Array

    def solve(self) -> Posterior:
        unit = np.abs(self.values).max()
        if not unit:
            return Posterior(0.0, 0 * self.trends[:, 0], 0 * self.values, 0.0)
        values = self.values / unit
        variances, power = self._at(spaced_rows(np.arange(len(values)), _TRIAL_ROWS))._average(unit)
        signal, noise = self._covariances(variances, power)
        noise *= _excess(values, signal + np.diag(noise))
        dual = unit * linalg.cho_solve(linalg.cho_factor(signal + np.diag(noise)), values)
        local = variances[-1] * self.sizes**power * dual
        return Posterior(variances[0] * dual.sum(), np.outer(variances[1:-1], dual), local, power)

    def _at(self, places: Array) -> Self:
        trends, local = (K[..., places[:, None], places] for K in (self.trends, self.local))
        rows = self.values[places], self.weights[places], self.sizes[places]
        return type(self)(*rows, trends, local)

    def _covariances(self, variances: Array, power: float) -> tuple[Array, Array]:
        """Return the signal's, and the diagonal of the noise's."""
        sizes = self.sizes**power
        signal = variances[0] + np.tensordot(variances[1:-1], self.trends, 1)
        signal += variances[-1] * np.outer(sizes, sizes) * self.local
        return signal, sizes**2 * self.weights.mean() / self.weights

    def _average(self, unit: float) -> tuple[Array, float]:
        """Return the variances of b, each βⱼ and g, and then h."""
        tuned, counts = defaults.current, [1, len(self.trends) + 1]
        means = np.repeat(np.log([tuned.offset_variance, tuned.trend_variance]), counts)
        deviations = np.repeat([_OFFSET_DEVIATION, _TREND_DEVIATION], counts)
        points = qmc.Sobol(len(means) + 1, scramble=False).random(_TRIALS) + 0.5 / _TRIALS
        logs, powers = means + deviations * special.ndtri(points[:, :-1]), points[:, -1]
        evidence = []
        for variances, power in zip(np.exp(logs), powers, strict=True):
            signal, noise = self._covariances(variances, power)
            root = np.linalg.cholesky(signal + np.diag(noise))
            whitened = linalg.solve_triangular(root, self.values / unit, lower=True)
            misfit = whitened @ whitened + 1e-300
            evidence.append(-np.log(root.diagonal()).sum() - len(root) * np.log(misfit) / 2)
        shares = special.softmax(evidence)
        return np.exp(shares @ logs), float(shares @ powers)


def _excess(values: Array, covariance: Array) -> Array:
    """Return how many times noisier each row is than was thought, by its held-out residual."""
    precision = linalg.cho_solve(linalg.cho_factor(covariance), np.eye(len(values)))
    dual = precision @ values
    surprises = dual**2 / precision.diagonal() / np.mean(dual * values)
    freedom = defaults.current.noise_freedom
    return np.maximum((freedom + surprises) / (freedom + 1), 1)
