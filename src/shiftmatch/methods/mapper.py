"""What the adapters that change the features share."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, get_tags

from shiftmatch.base.domains import Domains, check_sample_domain
from shiftmatch.base.nested import holds_frozen
from shiftmatch.base.rows import take_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Given, Rows, RowsLike
from shiftmatch.base.validation import check_choice, check_count, check_magnitude
from shiftmatch.base.wrapped import Weighting, fit_clone
from shiftmatch.base.wrapper import Wrapper, WrapperOfEither
from shiftmatch.methods.evidence import Weighted
from shiftmatch.partitions.outputs import by_partition
from shiftmatch.svm.kernel import WeightedSVC

_AUTO_COMPONENTS = 30


class Mapper(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Wrapper):
    """A wrapper with ``map_rows``, as a transformer."""

    @by_partition
    def transform(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the adapted features. Without ``sample_domain``, the rows are target rows."""
        return Wrapper._new_features(self, X, sample_domain)

    def fit_transform(
        self,
        X: RowsLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        X_target: RowsLike | None = None,
        allow_source: bool = True,
    ) -> Array:
        """Fit, and adapt X. As in ``fit``, its rows are source rows without ``sample_domain``."""
        self.fit(X, y, sample_weight, sample_domain=sample_domain, X_target=X_target)
        ids = check_sample_domain(sample_domain, len(np.asarray(y)))
        return Wrapper._new_features(self, X, ids)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the columns of ``transform``."""
        mixin = OneToOneFeatureMixin if self._keeps_columns() else ClassNamePrefixFeaturesOutMixin
        return mixin.get_feature_names_out(self, input_features)

    def _keeps_columns(self) -> bool:
        return True

    def _default_estimator(self) -> WeightedSVC:
        return WeightedSVC()

    def _takes_sparse(self) -> bool:
        template = self._template()
        return hasattr(template, "__sklearn_tags__") and get_tags(template).input_tags.sparse

    def _check_estimator_width(self) -> None:
        width = self.n_features_in_ if self._keeps_columns() else self._n_features_out
        is_own = getattr(self.estimator_, "n_features_in_", width) == width
        require(is_own, "The estimator must be of the adapted features.")

    def __check_stored__(self) -> None:
        scales = getattr(self, "scales_", None)
        require(scales is None or scales.min() > 0, "The scales must be positive.")


class SourceMover(Mapper, WrapperOfEither):
    """Moves the source's rows onto the target, or for a frozen model the target's onto the source.

    The other domain's rows stay as they are.
    """

    moves_target_: Annotated[bool, "flag"]
    means_: Annotated[Any, "floats[j,d]"]
    estimator_: Annotated[Any, "model[d]"]

    def fit_adapter(self, domains: Domains) -> Weighting:
        """Find the map, without fitting ``estimator``."""
        self.moves_target_ = holds_frozen(self._template())
        self._fit_map(*both_domains(domains))
        return Weighting.as_given(domains.sample_weight)

    def map_rows(self, rows: Rows, in_source: Array) -> Array:
        """Return the rows, with those of one domain moved."""
        moves = in_source != self.moves_target_
        if moves.all():
            return self._move(self._dense(rows)).astype(rows.dtype, copy=False)
        moved = np.array(self._dense(rows))
        if moves.any():
            moved[moves] = self._move(moved[moves])
        return moved

    def _fit_map(self, source: Weighted, target: Weighted) -> None:
        raise NotImplementedError

    def _move(self, rows: Array) -> Array:
        raise NotImplementedError

    def _directed(self, pair: Any) -> Any:
        """Given something of the source and of the target, put first that of the one that moves."""
        return pair[::-1] if self.moves_target_ else pair

    def _fit_estimator(self, domains: Domains, weighting: Weighting) -> None:
        used, template = weighting.used, self._template()
        rows = self.map_rows(take_rows(domains.X, used), ~domains.in_target[used])
        features = self._named(rows, template)
        self.estimator_ = fit_clone(template, features, domains.y[used], weighting.weights)

    def _new_features(self, X: RowsLike, sample_domain: ArrayLike | None) -> Given:
        return self._named(super()._new_features(X, sample_domain), self.estimator_)

    def _named(self, rows: Rows, estimator: Any) -> Given:
        """Give a frame's names back, unless the estimator has been fitted without any."""
        names = getattr(self, "feature_names_in_", None)
        is_bare = getattr(estimator, "n_features_in_", 0) and not hasattr(
            estimator, "feature_names_in_"
        )
        if names is None or is_bare or sparse.issparse(rows) or not self._keeps_columns():
            return rows
        import pandas as pd  # it would slow the import for those who pass no frame

        return pd.DataFrame(rows, columns=names, copy=False)

    def _dense(self, rows: Rows) -> Array:
        if sparse.issparse(rows):
            raise ValueError(
                f"{type(self).__name__} does not take sparse rows, such as those of text. Reduce "
                "them first, as by TruncatedSVD, or use SubspaceAlignment."
            )
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def __check_stored__(self) -> None:
        super().__check_stored__()
        require(len(self.means_) == 2, "The means must be those of two domains.")


def most_components(n_components: int | str) -> int:
    """Check the parameter, and return how many directions a projection may keep."""
    if not isinstance(n_components, str):
        return check_count(n_components, "n_components")
    check_choice(n_components, "n_components, if not a number,", ["auto"])
    return _AUTO_COMPONENTS


def both_domains(domains: Domains) -> tuple[Weighted, Weighted]:
    """Return the source and the target. Without a target, the source stands for it."""
    source = domains.X, domains.sample_weight
    check_magnitude(domains.X, "X")
    if domains.X_unlabeled is None:
        return source, source
    check_magnitude(domains.X_unlabeled, "X_target")
    return source, (domains.X_unlabeled, None)
