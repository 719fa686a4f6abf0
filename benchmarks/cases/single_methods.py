"""The single methods against skada's: fit and predict, around the same logistic regression."""

from dataclasses import replace

import numpy as np
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

import shiftmatch
from shiftmatch.datasets import make_shifted

from .case import Case, Peer

# Ours, and skada's name and settings, given the task. RuLSIF's nearest there is KLIEP.
_METHODS = {
    "coral": ("CORAL", {}, "CORALAdapter", lambda _: {}),
    "subspace": (
        "SubspaceAlignment",
        {},
        "SubspaceAlignmentAdapter",
        lambda _: {"n_components": 30},
    ),
    "linear-ot": ("OptimalTransport", {}, "LinearOTMappingAdapter", lambda _: {}),
    "entropic-ot": (
        "OptimalTransport",
        {"method": "entropic"},
        "EntropicOTMappingAdapter",
        lambda task: {
            "reg_e": 0.02 * (task.X_source.var(axis=0) + task.X_target.var(axis=0)).sum(),
            "tol": 0.01 / len(task.X_target) ** 0.5,
        },
    ),
    "importance": ("ImportanceWeighted", {}, "DiscriminatorReweightAdapter", lambda _: {}),
    "rulsif": (
        "ImportanceWeighted",
        {"method": "rulsif"},
        "KLIEPReweightAdapter",
        lambda _: {"gamma": "scale", "random_state": 0},
    ),
    "label-shift": (
        "LabelShift",
        {},
        "MMDTarSReweightAdapter",
        lambda _: {"gamma": 0.01, "max_iter": 100},
    ),
}


class SingleMethod(Case):
    """10,000 + 10,000 rows of 64 columns."""

    measure, tolerance = "accuracy lost", 0.01

    def __init__(self, method):
        self.method, self.name = method, f"single/{method}"

    def setup(self, small):
        n = 1000 if small else 10_000
        self.task = make_shifted(n, n, 64, random_state=0)
        if self.method == "label-shift":  # the others' shift would break what it assumes
            same = make_shifted(n, 3 * n, 64, shift=0, random_state=0)
            chances = np.where(same.y_target == 0, 1, 0.3)
            kept = np.flatnonzero(np.random.default_rng(0).random(3 * n) < chances)[:n]
            self.task = replace(same, X_target=same.X_target[kept], y_target=same.y_target[kept])

    def run(self):
        name, settings, *_ = _METHODS[self.method]
        model = getattr(shiftmatch, name)(LogisticRegression(max_iter=1000), **settings)
        model.fit(self.task.X_source, self.task.y_source, X_target=self.task.X_target)
        return model.predict(self.task.X_target)

    def peers(self):
        *_, name, settings_for = _METHODS[self.method]

        def prepare(_):
            import skada

            (X, y, domain), settings = self.task.stacked(), settings_for(self.task)
            y = np.where(domain < 0, -1, y)

            @config_context(enable_metadata_routing=True)
            def predict():
                last = LogisticRegression(max_iter=1000).set_fit_request(sample_weight=True)
                model = skada.make_da_pipeline(getattr(skada, name)(**settings), last)
                return model.fit(X, y, sample_domain=domain).predict(self.task.X_target)

            return predict

        return [Peer(f"skada {name.removesuffix('Adapter')}", prepare, 1, needs="skada")]

    def quality(self, predicted):
        return float(np.mean(predicted == self.task.y_target))

    def difference(self, ours, theirs):
        return self.quality(theirs) - self.quality(ours)


CASES = list(map(SingleMethod, _METHODS))
