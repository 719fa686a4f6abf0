"""The numbers that shape the default model. benchmarks/accuracy/ablation.py weighs them."""

from typing import NamedTuple


class Recipe(NamedTuple):
    """One matched machine."""

    aligned: bool  # its view
    size: int  # components for each class
    from_graph: bool  # start from the directions in which the target's neighbours agree
    rounds: int


# A small, patient machine suits wide data with clear clusters, and a large, quick one suits tables.
# The first speaks for the model in ``components_``, ``weights_`` and ``history_``.
COMMITTEE = (
    Recipe(aligned=False, size=2, from_graph=False, rounds=12),
    Recipe(aligned=False, size=4, from_graph=True, rounds=6),
    Recipe(aligned=False, size=6, from_graph=False, rounds=4),
    Recipe(aligned=True, size=3, from_graph=False, rounds=6),
)
LONE_MACHINE = {"joint": COMMITTEE[1], "marginal": COMMITTEE[0]._replace(rounds=8)}
FEWEST_CLASSES = 4  # fewer count as so many, since very small projections are unreliable

# The views
DIRECTIONS = 96
SPREAD_SHRINKAGE = 0.1  # of a domain's variance towards the common one
SOFTENING = 0.25  # times the projected rows' variance

# The rounds
MMD_WEIGHT = {"joint": 15.0, "marginal": 100.0}
GAMMA = 1.5  # over the embedded rows' variance
STEPS = 2
STEP_LENGTH = {"joint": 0.12, "marginal": 0.04}  # for each direction of the projection
RIDGE = 0.02  # over the overlap
LOSS_FACTOR = 6.0  # times the squared purity

# The target's labels
NEIGHBOURS = 4
TEMPERATURE = 0.25  # of the SVM's margin
SMOOTHING = 0.95  # times the purity
BALANCING = 2 / 3  # times 1 − coverage²
HINT_PART = 0.5  # times 1 − purity
PACE = 6  # over a recipe's rounds: the final weight of a row that a machine has labelled itself
TURNS = 3

# The vote
ANCHOR_C = 3.0  # with more than two classes
FOCUS_STEPS = 4  # of the focused anchor's pilots
LINEAR_PENALTY = 3.0  # times the rows' variance
LINEAR_ROWS = 30_000  # ample for the coefficients of a view
EVIDENCE_POWER = 4  # makes a measurement from 0 to 1 count only when it is near 1
MACHINE_VOTES = 6.0  # times the squared purity; an anchor has 1
ALIGNED_VOTES = 0.5
SELECTIVITY = 15.0
HEDGE = 0.5  # times 1 − coverage: the part of the way to even class shares
NOISE = 0.05  # times 1 − coverage
