"""DMM's parameters, checked, and with every default that depends only on other parameters."""

from dataclasses import dataclass, replace
from typing import Any, Self

from shiftmatch.base import defaults
from shiftmatch.base.validation import check_choice, check_count, check_flag, check_number
from shiftmatch.discrepancy.weights import check_max_weight
from shiftmatch.ensemble.voting import LearntVote
from shiftmatch.kernels.landmarks import check_landmarks
from shiftmatch.svm.kernel import WeightedSVC

_MOST_COMPONENTS = 1024
_MOST_ROUNDS = 10_000


@dataclass(frozen=True)
class Settings:
    """`DMM` describes each. None stands for "auto", to be decided from the data."""

    joint: bool
    committee: bool
    machines: tuple[defaults.MachineShape, ...]
    reweight: bool
    two_step: bool
    n_landmarks: int | None
    n_components: int | None
    C: float | None
    mmd_weight: float
    step_length: float
    n_rounds: int | None
    max_weight: float
    ridge: float | None
    gamma: float | None
    unit_rows: bool | None
    temper_loss: bool
    batch_size: int | None
    estimate_shares: bool
    trust: float | None
    memory_mb: float | None
    # These are no parameters of DMM.
    renews_gamma: bool = True  # in each round, if it is not given
    cache_mb: float = 0.0  # of each SVM
    is_brief: bool = False  # on a large table, only a linear and the focused anchor see it all
    learnt: LearntVote | None = None  # by a backtest

    @classmethod
    def of(cls, dmm: Any) -> Self:
        check_choice(dmm.match, "match", ("joint", "marginal", "paper"))
        joint, tuned = dmm.match == "joint", defaults.current
        is_paper = dmm.match == "paper"
        committee = check_flag(dmm.committee, "committee") and joint
        mmd_weight = _number_or_auto(dmm.mmd_weight, "mmd_weight", high=1e12, above=True)
        trust = _number_or_auto(dmm.trust, "trust", high=1)
        settings = cls(
            joint=joint,
            committee=committee,
            machines=_machines(joint, committee),
            reweight=check_flag(dmm.reweight, "reweight"),
            two_step=check_flag(dmm.two_step, "two_step"),
            n_landmarks=check_landmarks(dmm.n_landmarks),
            n_components=_count_or_none(dmm.n_components, "n_components"),
            C=_number_or_auto(dmm.C, "C", low=1e-12, high=1e12),
            mmd_weight=mmd_weight or (tuned.mmd_weight if joint else tuned.marginal_mmd_weight),
            step_length=tuned.step_length if joint else tuned.marginal_step_length,
            n_rounds=_rounds_or_auto(dmm.n_rounds),
            max_weight=check_max_weight(dmm.max_weight),
            ridge=_number_or_auto(dmm.ridge, "ridge"),
            gamma=_number_or_auto(dmm.gamma, "gamma", above=True),
            unit_rows=_flag_or_auto(dmm.unit_rows, "unit_rows"),
            temper_loss=check_flag(dmm.temper_loss, "temper_loss"),
            batch_size=_count_or_none(dmm.batch_size, "batch_size"),
            estimate_shares=check_flag(dmm.estimate_shares, "estimate_shares") and joint,
            trust=1.0 if trust is None and not committee else trust,
            memory_mb=_number_or_auto(dmm.memory_mb, "memory_mb", above=True),
        )
        return settings._without_departures() if is_paper else settings

    def _without_departures(self) -> Self:
        plain = replace(self, ridge=self.ridge or 0.0, unit_rows=bool(self.unit_rows))
        return replace(plain, renews_gamma=False, temper_loss=False, batch_size=None)

    @property
    def sample_rows(self) -> int | None:
        """The most rows of each domain in the rounds."""
        return self.batch_size and max(defaults.current.sample_rows, self.batch_size)

    @property
    def in_cells(self) -> bool:
        """Whether an SVM on very many rows is solved in cells."""
        return self.batch_size is not None and self.n_landmarks is None

    def svm(self, C: float, gamma: float, seed: int) -> WeightedSVC:
        """Return an unfitted SVM that takes any number of rows."""
        return WeightedSVC(
            C,
            gamma=gamma,
            cache_size=self.cache_mb,
            n_landmarks=self.n_landmarks,
            random_state=seed,
            approximate=self.in_cells,
        )

    def check_width(self, n_features: int) -> None:
        """More components than features are reduced, but very many are refused."""
        if min(self.n_components or 0, n_features) > _MOST_COMPONENTS:
            raise ValueError(
                f"n_components must be at most {_MOST_COMPONENTS:,}; got {self.n_components:,}."
            )


def _machines(joint: bool, committee: bool) -> tuple[defaults.MachineShape, ...]:
    shapes = defaults.current.machines
    if joint:
        return shapes if committee else shapes[1:2]
    return (shapes[0]._replace(rounds=defaults.current.marginal_rounds),)


def _is_auto(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")


def _flag_or_auto(value: Any, name: str) -> bool | None:
    return None if _is_auto(value) else check_flag(value, f"{name}, if not 'auto',")


def _number_or_auto(value: Any, name: str, **limits: Any) -> float | None:
    return None if _is_auto(value) else check_number(value, name, **limits)


def _rounds_or_auto(value: Any) -> int | None:
    if _is_auto(value):
        return None
    name = "n_rounds, if not 'auto',"
    return int(check_number(check_count(value, name), name, 1, _MOST_ROUNDS))


def _count_or_none(value: Any, name: str) -> int | None:
    return None if value is None else check_count(value, name)
