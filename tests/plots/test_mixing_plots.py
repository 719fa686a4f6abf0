import sys

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from shiftmatch import MultiSourceClassifier, plots
from shiftmatch.cli.figures import figures

pytest.importorskip("matplotlib").use("Agg")
plt = pytest.importorskip("matplotlib.pyplot")

NOT_TEX = r"$\nonsense{$"


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def test_bound_marks_the_optimal_alpha(ax):
    assert (
        plots.plot_bound(n_source=2500, n_target=1000, distance=0.715, label=NOT_TEX, ax=ax) is ax
    )
    assert ax.lines[1].get_xdata() == pytest.approx([0.53138], abs=1e-5)
    ax.figure.canvas.draw()


def test_error_curve_averages_draws(ax):
    plots.plot_error_curve([1, 0, 0.5], [[4, 2, 1], [2, 4, 1]], ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[0, 3], [0.5, 1], [1, 3]]
    with pytest.raises(ValueError, match="errors has shape"):
        plots.plot_error_curve([0, 1], [1, 2, 3], ax=ax)


def test_phase_map_marks_the_transition(ax):
    plots.plot_phase_map(distance=0.715, ax=ax)
    assert round(ax.lines[0].get_ydata()[0]) == 3130
    assert np.all(ax.collections[0].get_array()[-1] == 1)


def test_distances_as_a_matrix_and_as_bars(ax):
    table = pd.DataFrame([[0, 0.7], [0.7, 0]], index=["a", NOT_TEX], columns=["a", NOT_TEX])
    plots.plot_distances(table, ax=ax).figure.canvas.draw()
    np.testing.assert_array_equal(ax.images[0].get_array(), table)
    bars = plots.plot_distances({"far": 0.9, "near": 0.2})
    assert [label.get_text() for label in bars.get_yticklabels()] == ["near", "far"]
    assert [bar.get_width() for bar in bars.patches] == [0.2, 0.9]


def test_source_weights(ax):
    model = MultiSourceClassifier(domain_weights=[1, 3])
    model.fit(np.eye(4), [0, 1, 0, 1], sample_domain=[2, 2, 5, 5])
    plots.plot_source_weights(model, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [0.25, 0.75]
    assert ax.get_yticklabels()[1].get_text() == "domain 5"
    with pytest.raises(ValueError, match="1 entries for 2"):
        plots.plot_source_weights(model, names=["one"], ax=ax)


def test_missing_matplotlib_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pip install matplotlib"):
        plots.plot_phase_map(distance=0.5)


def test_command_draws_figures_2_and_3_without_data(tmp_path):
    app = typer.Typer()
    app.command()(figures)
    result = CliRunner().invoke(app, ["--out", str(tmp_path), "--only", "2", "--only", "3"])
    assert result.exit_code == 0, result.output
    files = sorted(tmp_path.iterdir())
    assert [file.name for file in files] == ["blitzer-figure2.png", "blitzer-figure3.png"]
    assert all(plt.imread(file).std() > 0.05 for file in files)
