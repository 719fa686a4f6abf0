import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def visits():
    """Return a maker of tables in which illness follows the age and the ward, and nothing else."""

    def make(n, seed, older=0):
        rng = np.random.default_rng(seed)
        age, ward = rng.normal(50, 10, n), rng.choice(["north", "south", "east"], n)
        frame = pd.DataFrame(
            {
                "age": age + older,
                "ward": pd.Categorical(ward),
                "pulse": rng.normal(70, 8, n),
                "stays": rng.poisson(2, n),
            }
        )
        risk = (age - 50) / 4 + 2 * (ward == "east") - 2
        return frame, np.where(risk + rng.logistic(size=n) / 2 > 0, "ill", "well"), risk

    return make


@pytest.fixture(autouse=True)
def fresh_draws(request, monkeypatch):
    """A test's rows must not depend on which tests ran before it."""
    monkeypatch.setattr(request.module, "RANDOM", np.random.default_rng(2), raising=False)
