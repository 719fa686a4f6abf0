"""Every number that was chosen by measurement. benchmarks/accuracy/ablation.py varies each.

Only a fit reads them, so a stored model answers the same when they change. Tolerances, the limits
of formats and the numbers that define a stored function stay beside their code.

Coverage, purity, overlap and h = coverage⁴ are the statistics of diagnostics/shift.py.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple


class MachineShape(NamedTuple):
    """One of DMM's matched machines."""

    aligned: bool  # whether it sees the aligned rows
    size: int  # components for each class
    rounds: int


@dataclass(frozen=True)
class Defaults:
    # Large tables
    sample_rows: int = 3000  # of each domain: ample to place the few directions of a projection
    exact_rows: int = 12_000  # up to here, an SVM in cells would save no time
    cell_rows: int = 3500  # larger cells are slower, and smaller ones less accurate
    cell_overlap: int = 2  # cells that each row joins, so that no boundary lacks its other side
    pilot_rows: int = 6000  # of an SVM that finds the directions in which the classes differ
    stretch_power: float = 0.25  # of their relevance: more would trust a noisy pilot too far
    linear_rows: int = 30_000  # ample for the coefficients of a linear model
    holdout_share: float = 0.05  # of a large table, which then costs a fit next to nothing
    trial_rows: int = 15_000  # enough for DMM to try its focused anchor, which gains from rows
    all_rows_vote: float = 0.1  # with less, a machine, or on Dask any member, keeps to a sample
    refit_vote: float = 1 / 3  # with less, DMM is not worth a fit on all rows of a large table
    trial_lead: float = (
        1.05  # times less error than trees of the same rows, from which it is anyway
    )
    linear_lead: float = (
        1.5  # times less error, from which a linear anchor spares the kernels a refit
    )
    focus_steps: int = 4  # each pilot of the focused anchor sees less noise than the last
    weight_landmarks: int = 256  # the weights are a smooth function of few directions

    # Dask collections. A row of a dense array has a value for each column.
    sampled_values: int = 16_000_000  # of the source, by which boosted trees have stopped gaining
    sampled_rows: int = 500_000  # at most, as a fit also keeps many numbers for each row
    model_values: int = 22_000_000  # of one SVM, which bounds the client's memory
    cell_centres: int = 1200  # for each cell: 400 lost half a point, and more leave too few cells
    bag_power: float = 0.5  # of a cell's bags, which multiplies C; 1 gains a little, in more time
    bag_tolerance: float = 0.3  # which halves the solver's time, as the bags' errors cancel

    # Projections
    directions: int = 96  # further ones hold mostly the noise of single rows
    spread_shrinkage: float = 0.1  # so that aligning does not blow up a nearly constant column
    aligned_rows: int = 30  # with fewer, a domain's own spreads are mostly chance
    softening: float = 0.25  # of the variance: typical lengths are evened out, and short ones kept

    # Measuring the shift
    neighbours: int = 4  # more would join clusters that touch
    graph_directions: int = 32  # in more, all distances become alike
    cluster_purity: float = 0.5  # with less, the classes are not taken to form clusters
    evidence_power: float = 4  # makes a statistic from 0 to 1 count only when it is near 1
    distance_noise: float = 0.05  # of a mean log distance, under which aligning has shown nothing
    selection_power: float = 3  # of 1 − h: a target within the source may be selected, not moved
    quantity_power: float = 2  # of what aligning explains, by which a quantity aligns less
    least_share_ratio: float = 0.1  # of its source share, so that no class is ruled out
    share_margin: float = 3  # times (1 − purity)²: deviations of a drift that chance may hide
    share_prior_rows: float = 10  # target labels a class, which weigh as much as the estimate
    alike_prior_rows: float = 200  # more such labels, where the domains cannot be told apart

    # Rows that repeat each other
    repeated_share: float = 0.25  # of the rows; fewer hardly flatter a member, and may be chance
    repeat_variance: float = 0.5  # of the labels of other neighbours; rows alike by chance have 0.8
    repeat_noise: float = 0.05  # of the labels' variance, which a few wrong labels may add to that
    repeat_gap: float = 1.51  # other rows are so much farther; categories step by √2, counts by 3/2

    # DMM's machines. A small, patient one suits wide data with clear clusters, and a large, quick
    # one suits tables. The first is shown in ``components_``, ``weights_`` and ``history_``.
    machines: tuple[MachineShape, ...] = (
        MachineShape(aligned=False, size=2, rounds=12),
        MachineShape(aligned=False, size=4, rounds=6),
        MachineShape(aligned=True, size=3, rounds=6),
    )
    fewest_classes: int = 4  # fewer count as so many, since very small projections are unreliable
    most_components: int = 48  # with more, the kernel no longer tells near from far
    gamma: float = 1.5  # over the projected rows' variance; narrower than usual, to follow clusters
    mmd_weight: float = 15  # more would match the domains at the cost of the classes
    step_length: float = 0.12  # of the projection, for each of its directions
    ridge: float = 0.02  # over the overlap, since weights cannot join domains that are apart
    loss_factor: float = 6  # times purity²: where classes mix anyway, a large loss marks no outlier
    marginal_mmd_weight: float = 100  # without labels for the target, MMD has to do all the work
    marginal_step_length: float = 0.04  # and its larger gradient needs shorter steps
    marginal_rounds: int = 8  # after which the objective has settled

    # The labels that a machine gives the target
    temperature: float = 0.25  # of the SVM's margin: a row on the margin is all but certain
    smoothing: float = 0.95  # times the purity: the part of a label that comes from neighbours
    balancing: float = 2 / 3  # times 1 − coverage²: class totals go wrong only beyond the source
    pace: float = 6  # over its rounds, the weight of such a label: a patient machine goes slowly
    turns: int = 3  # one row in so many joins each SVM, so that none confirms its own label

    # The registration
    registration_directions: int = 40  # fewer lose classes of images, and more only add noise
    fewest_cells: int = 30  # few cells follow a large shift, and many follow the classes' shapes
    cell_sizes: int = 4  # so the number of cells is doubled, and the results are averaged
    registration_steps: int = 15  # after which the cells have settled
    mass_pull: float = 0.5  # in logarithms; with more, a class that the target lacks keeps its rows
    affine_variance: float = 20  # of the map's linear part, where its offset has 1
    cell_noise: float = 0.05  # over a cell's matched share, so that a small cell follows the others
    registration_prior: float = 1.5  # times the purity, where a machine has 1

    # A target that lacks classes. A class's predicted share is in units of the expected one.
    lacking_share: float = 0.75  # under which the expected share falls too
    drift_doubt: float = 10  # times what aligning explains, which is added to the predicted share
    least_present: float = 0.04  # of the expected share, so that no class is ruled out

    # DMM's anchors
    anchor_C: float = 3  # with over two classes, as one between the others needs a tighter fit
    anchor_penalty: float = 3  # of the linear ones, times the rows' variance

    # Calibration and voting
    slope_precision: float = 0.04  # keeps the common slope finite when no held-out row is wrong
    class_precision: float = 0.7  # keeps a rare class's own slope and offset near the common ones
    least_error: float = 0.05  # differences between Brier scores near 0 are chance
    least_weight: float = 0.01  # a member with less is not worth its time
    selectivity: float = 15  # times h, since held-out rows speak only for a target like them
    projection_freedom: float = 0.5  # the part of its free numbers that a few rounds fit to labels
    machine_prior: float = 6  # times purity², as learning from unlabelled rows needs clusters
    machine_discount: float = 0.75  # times h: within the source, there is little to adapt to
    aligned_prior: float = 0.1  # times 1 − h: the aligned view's share without evidence for it
    aligned_svm_share: float = 0.2  # with less, that view is worth an SVM only for clusters
    share_doubt: float = 0.65  # times the unexplained shift: the part of the way to even shares
    rare_share: float = 0.005  # of the commonest class; a class so rare is rare by its nature
    label_smoothing: float = 0.08  # times that too, as members are too sure beyond the source

    # The members of AdaptedClassifier and AdaptedRegressor
    boosting_rounds: int = 100  # scikit-learn's and LightGBM's own, as are the next three
    learning_rate: float = 0.1
    leaves: int = 31
    leaf_rows: int = 20
    cautious_columns: float = 0.3  # trees that cannot lean on one column lose less when it changes
    cautious_leaves: int = 16  # larger trees are no more accurate, and slow a large table's fit
    cautious_penalty: float = 5  # shrinks the leaves of few rows
    tree_classes: int = 20  # with more, and under a leaf of rows in each, trees would get no vote
    tree_inputs: int = 256  # further columns cost time, and are seldom split on
    logistic_penalty: float = 0.5  # times the rows' variance, as are the next two
    ridge_penalty: float = 0.3
    kernel_width: float = 2  # wide, so that kernel ridge reaches a little beyond the source
    kernel_penalty: float = 0.3
    kernel_landmarks: int = 512  # more cost their square, and fit no better

    # Their votes
    flexible_prior: float = 2  # of boosted trees or the caller's model, where a linear one has 1
    tree_discount: float = 0.75  # times 1 − coverage: beyond the source, their quantity goes flat
    class_selectivity: float = 30  # times h: with no shift, the best member takes nearly all
    least_class_selectivity: float = 3  # a member that fails on the source is no use beyond it
    quantity_selectivity: float = 10  # times h, as a power of the squared error
    least_quantity_selectivity: float = 2
    known_share_rows: float = 100  # a smaller target may differ from its known shares by chance

    # The backtest
    backtest_folds: int = 4  # each is another fit of every member
    fold_train_rows: int = 1500  # enough to rank the members, and so the cost is bounded
    fold_test_rows: int = 600  # domains differ by more than the noise of so many rows
    fold_tree_rounds: int = 20  # at a higher rate; they rank as the full trees do
    fold_landmarks: int = 128  # of kernel ridge, likewise
    factor_pull: float = 0.06  # so that a few domains cannot silence a member by chance
    slope_pull: float = 0.3  # likewise
    open_aligned_share: float = 0.5  # the part of the way to even views, as the folds will choose

    # Stacking on the target's labels. Each deviation is that of a prior around the earlier vote.
    stacking_folds: int = 3  # each fold is another fit of every member
    weight_deviation: float = 0.2  # for a quantity
    log_weight_deviation: float = 1  # for classes
    slope_deviation: float = 0.2
    offset_deviation: float = 0.3  # of a logit, or in units of a quantity's error
    alike_power: float = 1.5  # of a change's size, against which like domains set the odds

    # The correction of a quantity. Variances are in units of the noise's.
    correction_counts: float = 8  # its share has the prior Beta(8, 8), as 50 labels say little
    quantile_rows: float = 20  # labels, which move a quantile half of the way to their own
    offset_variance: float = 0.6  # the prior's median: a change of level is the commonest
    trend_variance: float = 0.22  # the same for each trend, and for the smooth part
    noise_freedom: float = 4  # of Student's t, so that one wrong label does little harm

    # Centres, and a new target without the source's rows
    projected_centres: int = 600  # for up to ten classes; an SVM in few directions needs no more
    source_centres: int = 600  # that stand for the source; more would cost time, and add little
    new_target_rows: int = 1000  # that DMM matches them to, likewise

    # Novelty
    novelty_neighbours: int = 20  # fewer make a labelled row's radius noisy
    novelty_smoothing: float = 0.98  # a new class is a remote cluster, not a remote row
    novelty_aligned_under: float = 0.25  # with less coverage, every row would be novel as given

    # Warnings. Each threshold trades the harm that is found against false alarms.
    collapsed_size: float = 0.2  # of the effective sample size before reweighting
    vanished_share: float = 0.2  # of a class's share of the source
    harm: float = 0.02  # of accuracy
    unsupported_change: float = 0.035  # of the class shares, times 1 − coverage
    chance_change: float = 0.4  # times √((classes − 1) / rows): what sampling changes them by
    discord: float = 0.3  # rows on which two machines differ, for each row that adapting changed
    flat_variance: float = 0.1  # of the anchor's probabilities, under which it has no opinion
    agreement_gain: float = 0.1  # with neighbours, which each overruled row should bring
    long_tail: float = 3  # of novelty, against its spread below the median
    neglected_share: float = 0.05  # of the target: rows that are no labelled row's neighbours

    # The single methods
    evidence_level: float = 0.001  # the p-value from which a change is corrected at all
    explained_power: float = 4  # a drift that mimics half a change of shares misleads LabelShift
    widest_ratio: float = 4  # between two columns' spreads; a wider one is a matter of units

    # An estimate without labels
    judge_slope: float = 1.5  # a judge errs where the model does, so it agrees less than is right
    backtest_level: float = 0.8  # of the range from held-out domains
    unseen_fall: float = 0.2  # a judge that is so far from the model has half of their say
    farthest_scaling: float = 3  # of a held-out domain's gain, to a target that adapting moves more

    # The range of one without a backtest, which should hold nine times in ten
    score_margin: float = 0.03
    loss_margin: float = 0.25  # as a part of the loss
    gain_margin: float = 0.25  # for each row on which two models disagree


current = Defaults()


@contextmanager
def changed(**values: Any) -> Iterator[None]:
    """Use other values in this process. It is for tests and ablations, and not thread-safe."""
    global current
    before, current = current, replace(current, **values)
    try:
        yield
    finally:
        current = before
