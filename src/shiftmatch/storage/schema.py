"""Every class that a model file may hold, and the form of its fitted state.

A letter is a size that must agree throughout one object: d features, k classes, m machines (one
for two classes, else k), and others as each class needs. The forms are:

    floats[a,b]  ints[a]   a finite array of that shape; floats[] may also be a plain number
    rows[a,b]              a finite float array or CSR matrix
    labels[k]  names[a]    a 1-D array of labels; a list or 1-D array of strings
    size[a]                the whole number a
    model[a]  model[a,k]   a fitted estimator of this table with a features (and k classes), or
                           one of another library that the caller trusts
    view[r]  learner[r,k]  a DMM's view with r directions; a model, or its LeastSquares
    committee[k]           a DMM's committee, for k classes
    cells[m]  partition[c] an SVM's cells, for m machines; their c centres
    Forest  Panel  …       an object of that class; panel_checks.py holds their sizes together
    positive  flag  text   a number above 0; a boolean; a string
    data                   anything that can be stored: for what no prediction reads

A dataclass has no state apart from its parameters, so its forms are theirs.
A final ? also allows None, or no such attribute.
"""

from importlib import import_module

_INPUT = {
    "n_features_in_": "size[d]",
    "feature_names_in_": "names[d]?",
    "_column_labels": "names[d]?",
    "_learnt_target": "ints[z]?",
    "column_types_": "ColumnTypes?",
}
_ANY_INPUT = {**_INPUT, "n_features_in_": "size[d]?"}  # documents have no columns
_CLASSIFIER = {**_INPUT, "classes_": "labels[k]"}
_SUBSPACE = {
    **_CLASSIFIER,
    "landmarks_": "rows[l,d]",
    "components_": "floats[r,l]",
    "offset_": "floats[r]",
    "gamma_": "positive?",
    "estimator_": "model[r,k]",
}
_MIXED = {
    **_CLASSIFIER,
    **_ANY_INPUT,
    "weighted_classes_": "labels[w]",
    "estimator_": "model[d,w]?",
    "weights_": "floats[n]",
    "distance_": "data",
}
_ADAPTED = {
    **_ANY_INPUT,
    "features_": "Features",
    "panel_": "Panel",
    "domains_": "ints[j]",
    "domain_weights_": "floats[j]",
    "alpha_": "floats[]",
    "members_": "data",
}
_ALPHA = {"alpha_": "floats[]", "cv_results_": "data"}
# scikit-learn's linear models predict from these public attributes alone.
_DIAGNOSTICS = dict.fromkeys(("n_iter_", "solver_", "rank_", "singular_", "dual_gap_"), "data")
_LINEAR_CLASSIFIER = {
    **_CLASSIFIER,
    **_DIAGNOSTICS,
    "coef_": "floats[m,d]",
    "intercept_": "floats[m]|floats[]",
}
_LINEAR_REGRESSOR = {**_INPUT, **_DIAGNOSTICS, "coef_": "floats[d]", "intercept_": "floats[]"}

# The name in the file: the module to import it from, and its state. Names never change.
SCHEMA: dict[str, tuple[str, dict[str, str]]] = {
    "DMM": (
        "shiftmatch",
        {
            **_CLASSIFIER,
            "learnt_classes_": "ints[w]",
            "anchor_": "model[d,w]",
            "svm_": "model[r,w]?",
            "blend_": "floats[b]",
            "offset_": "floats[w]",
            "mean_": "floats[d]",
            "components_": "floats[r,d]",
            "unit_rows_": "flag",
            "weights_": "floats[n]",
            "trust_": "floats[]",
            "noise_": "floats[]",
            "projection_": "view[r]",
            "committee_": "committee[w]?",
            "novelty_": "Novelty?",
            **dict.fromkeys(("history_", "members_", "overlap_", "coverage_"), "data"),
            **dict.fromkeys(("target_shares_", "warnings_"), "data"),
        },
    ),
    "Committee": ("shiftmatch.dmm.committee", {"members": "data"}),
    "Member": (
        "shiftmatch.dmm.committee",
        {
            "view": "view[r]?",
            "learner": "learner[r,w]",
            "slopes": "floats[w]",
            "offsets": "floats[w]",
            "weight": "positive",
        },
    ),
    "View": (
        "shiftmatch.dmm.views",
        {
            "columns": "ints[u]",
            "origins": "floats[j,u]",
            "scales": "floats[j,u]",
            "directions": "floats[u,r]",
            "softening": "floats[]?",
        },
    ),
    "Novelty": (
        "shiftmatch.dmm.novelty",
        {
            "view": "view[r]",
            "labelled": "floats[n,r]",
            "radii": "floats[n]",
            "target": "floats[t,r]",
            "smoothed": "floats[t]",
            "scale": "floats[e]",
        },
    ),
    "LeastSquares": ("shiftmatch.dmm.anchors", {"coef": "floats[r,w]", "intercept": "floats[w]"}),
    "WeightedSVC": (
        "shiftmatch",
        {
            **_CLASSIFIER,
            "support_": "ints[s]",
            "support_vectors_": "rows[s,d]",
            "dual_coef_": "floats[m,s]",
            "intercept_": "floats[m]",
            "gamma_": "positive?",
            "cells_": "cells[m]?",
            **dict.fromkeys(("objective_", "duality_gap_", "kkt_violation_"), "data"),
            **dict.fromkeys(("n_iter_", "shape_fit_"), "data"),
        },
    ),
    "Cells": (
        "shiftmatch.svm.cells",
        {
            "partition": "partition[c]",
            "starts": "ints[e]",
            "support": "ints[s]",
            "coefficients": "floats[s,m]",
            "intercepts": "floats[c,m]",
        },
    ),
    "Partition": (
        "shiftmatch.svm.cells",
        {
            "columns": "ints[u]",
            "directions": "floats[u,r]",
            "origin": "floats[r]",
            "centres": "floats[c,r]",
        },
    ),
    "WeightedLinearSVC": (
        "shiftmatch",
        {
            **_CLASSIFIER,
            "coef_": "floats[m,d]",
            "intercept_": "floats[m]",
            "dual_coef_": "floats[m,n]",
            "dual_bounds_": "floats[n]",
            **dict.fromkeys(("objective_", "duality_gap_", "n_iter_"), "data"),
        },
    ),
    "AdaptedClassifier": (
        "shiftmatch",
        {**_ADAPTED, "classes_": "labels[k]", "target_shares_": "floats[k]?"},
    ),
    "AdaptedRegressor": ("shiftmatch", {**_ADAPTED, "novelty_": "Novelty"}),
    "Features": (
        "shiftmatch.adapted.features",
        {
            "encoder": "TableEncoder?",
            "scaling": "Scaling?",
            "medians": "floats[f]",
        },
    ),
    "Scaling": (
        "shiftmatch.adapted.features",
        {
            "limits": "floats[f,s,e]",
            "origins": "floats[f]",
            "spreads": "floats[f]",
            "clipped": "ints[c]",
            "clippings": "floats[c,q]",
            "marked": "ints[g]",
        },
    ),
    "ColumnTypes": (
        "shiftmatch.base.column_types",
        {"dtypes": "names[d]", "categories": "data", "ordered": "data", "in_polars": "flag?"},
    ),
    "Notation": (
        "shiftmatch.tables.options",
        {
            "decimal": "text?",
            "grouped": "flag",
            "day_first": "flag?",
            "unit": "text",
            "digits": "size[n]",
        },
    ),
    "Panel": (
        "shiftmatch.adapted.panel",
        {"seats": "data", "weights": "floats[s]", "offsets": "floats[o]", "slope": "positive"},
    ),
    "Seat": (
        "shiftmatch.adapted.panel",
        {"learner": "data", "view": "Alignment?", "slopes": "floats[o]", "offsets": "floats[o]"},
    ),
    "Alignment": ("shiftmatch.adapted.lesson", {"scales": "floats[f]", "offsets": "floats[f]"}),
    "Matched": ("shiftmatch.adapted.matched", {"dmm": "DMM"}),
    "Guest": ("shiftmatch.adapted.guest", {"estimator": "model", "labels": "labels[o]?"}),
    "Linear": ("shiftmatch.adapted.smooth", {"coef": "floats[f,o]", "intercept": "floats[o]"}),
    "KernelRidge": (
        "shiftmatch.adapted.smooth",
        {"linear": "Linear", "landmarks": "rows[l,f]", "coef": "floats[l,o]", "gamma": "positive"},
    ),
    "Uncorrected": (
        "shiftmatch.adapted.corrected",
        {"seats": "data", "votes": "floats[s]", "levels": "floats[g]", "sizes": "floats[g]"},
    ),
    "Corrected": (
        "shiftmatch.adapted.corrected",
        {
            "base": "Uncorrected",
            "weights": "floats[s]",
            "trend": "Linear",
            "landmarks": "rows[l,f]",
            "coef": "floats[l]",
            "gamma": "positive",
            "power": "floats[]",
        },
    ),
    "Forest": (
        "shiftmatch.adapted.trees",
        {
            "inputs": "TreeInputs",
            "nodes": "ints[n,e]",
            "values": "floats[n]",
            "sets": "ints[s,b]",
            "starts": "ints[t]",
            "baseline": "floats[o]",
            "of_classes": "flag",
        },
    ),
    "TreeInputs": (
        "shiftmatch.adapted.tree_inputs",
        {
            "columns": "ints[u]",
            "places": "ints[u]",
            "factors": "floats[u]",
            "n_categories": "size[c]",
        },
    ),
    "CORAL": (
        "shiftmatch",
        {
            **_INPUT,
            "moves_target_": "flag",
            "means_": "floats[j,d]",
            "matrix_": "floats[d,d]",
            "estimator_": "model[d]",
        },
    ),
    "SubspaceAlignment": (
        "shiftmatch",
        {
            **_INPUT,
            "moves_target_": "flag",
            "means_": "floats[j,d]",
            "scales_": "floats[j,d]",
            "components_": "floats[r,d]?",
            "source_components_": "floats[r,d]?",
            "estimator_": "model[r]|model[d]",
        },
    ),
    "OptimalTransport": (
        "shiftmatch",
        {
            **_INPUT,
            "moves_target_": "flag",
            "means_": "floats[j,d]",
            "scales_": "floats[j,d]?",
            "belief_": "floats[]?",
            "matrix_": "floats[d,d]?",
            "target_": "floats[t,d]?",
            "potential_": "floats[t]?",
            "epsilon_": "positive?",
            "n_iter_": "data",
            "estimator_": "model[d]",
        },
    ),
    "ImportanceWeighted": (
        "shiftmatch",
        {**_ANY_INPUT, "weights_": "floats[n]", "estimator_": "model[d]"},
    ),
    "LabelShift": (
        "shiftmatch",
        {
            **_ANY_INPUT,
            "classes_": "labels[k]",
            **dict.fromkeys(("source_shares_", "target_shares_"), "floats[k]"),
            **dict.fromkeys(("slopes_", "offsets_"), "floats[k]"),
            "estimator_": "model[d,k]",
        },
    ),
    "KMM": ("shiftmatch", {**_CLASSIFIER, "weights_": "floats[n]", "estimator_": "model[d,k]"}),
    "TCA": ("shiftmatch", _SUBSPACE),
    "TJM": ("shiftmatch", _SUBSPACE),
    "LSSA": (
        "shiftmatch",
        {**_SUBSPACE, "source_components_": "floats[r,l]", "source_offset_": "floats[r]"},
    ),
    "AlphaWeightedClassifier": ("shiftmatch", {**_MIXED, **_ALPHA}),
    "AlphaWeightedRegressor": (
        "shiftmatch",
        {**_ANY_INPUT, **_ALPHA, "weights_": "floats[n]", "estimator_": "model[d]"},
    ),
    "MultiSourceClassifier": (
        "shiftmatch",
        {**_MIXED, "domains_": "ints[j]", "domain_weights_": "floats[j]"},
    ),
    "DomainScaler": (
        "shiftmatch",
        {**_INPUT, "domains_": "ints[j]", "mean_": "floats[j,d]", "scale_": "floats[j,d]"},
    ),
    "TableEncoder": (
        "shiftmatch",
        {**_INPUT, "_encoding": "data", "kinds_": "data", "notes_": "names[n]"},
    ),
    "Encoding": (
        "shiftmatch.tables.features.encoding",
        {
            "columns_": "data",
            "block_width_": "size[b]",
            "block_limits_": "floats[w,e]?",
            "scaler_": "model[x]?",
            "unit_rows_": "flag",
        },
    ),
    "TableModel": (
        "shiftmatch.storage.table_model",
        {
            "estimator_": "model[d]",
            "encoder_": "data",
            "classes_": "labels[k]",
            "label_": "text",
            "layout_": "names[a]",
            "missing_": "names[b]",
            "not_missing_": "names[c]",
            "reading_": "data",
            "reference_": "Reference?",
        },
    ),
    "Reference": (
        "shiftmatch.storage.reference",
        {
            "rows": "rows[n,d]",
            "gaps": "ints[g,e]",
            "labels": "floats[n]",
            "domains": "ints[n]",
            "prints": "ints[p]",
        },
    ),
    "Pipeline": ("sklearn.pipeline", {}),
    "FrozenEstimator": ("sklearn.frozen", {}),
    "LogisticRegression": ("sklearn.linear_model", _LINEAR_CLASSIFIER),
    "LinearSVC": ("sklearn.svm", _LINEAR_CLASSIFIER),
    "LinearRegression": ("sklearn.linear_model", _LINEAR_REGRESSOR),
    "Ridge": ("sklearn.linear_model", _LINEAR_REGRESSOR),
}

# A fitted column of an Encoding, by its kind. Columns that are left out have only a name.
COLUMNS: dict[str, dict[str, str]] = {
    "numeric": {
        "median": "floats[]",
        "dates": "flag",
        "notation": "Notation?",
        "limits": "floats[s,l]?",
        "clipping": "floats[c]?",
    },
    "categorical": {"levels": "names[t]", "notation": "Notation?"},
    "text": {"levels": "names[t]", "idf": "floats[t]", "weight": "positive?"},
    "vector": {"middle": "floats[t]", "limits": "floats[s,l]", "weight": "positive?"},
}
# From format 2 on, each also has its share of "gaps", and what new files are held against.
WATCHED: dict[str, dict[str, str]] = {
    "numeric": {"range": "floats[e]", "usual": "floats[e]"},
    "categorical": {"exact": "flag", "spellings": "names[t]", "unusual": "names[u]"},
}


def class_named(name: str) -> type:
    if name not in SCHEMA:
        raise ValueError(f"it holds a {name[:60]!r}, which is not a class that may be loaded")
    return getattr(import_module(SCHEMA[name][0]), name)


def name_of(kind: type) -> str | None:
    """Return the name of a class in the schema. A subclass or a namesake is not in it."""
    name = kind.__name__
    return name if name in SCHEMA and class_named(name) is kind else None
