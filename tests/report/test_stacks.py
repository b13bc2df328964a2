"""What is drawn, read back from the axes."""

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.patches import StepPatch

import neyman as ny
from neyman.report import plots, stacks
from neyman.report.pages import page_of

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")


def tops(ax):
    return {own.get_label(): own.get_data().values for own in ax.patches if isinstance(own, StepPatch)}


def points(ax):
    return ax.containers[0].lines[0].get_ydata().astype(float)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_stack_the_data_and_the_ratio_are_the_yields():
    simulation = {
        "a": ny.Process({"m": [0.5, 0.5, 1.5, 2.5]}, [1, 1, 3, -1], expected=8),
        "b": ny.Process({"m": [0.5, 1.5]}, expected=2),
    }
    before = dict(mpl.rcParams)
    ax = stacks.stacked("2 * m", simulation, {"m": [0.5] * 4 + [1.5] * 7 + [2.5]}, bins=[0, 2, 4, 6])
    assert tops(ax)["a"] == pytest.approx([4, 6, -2]) and tops(ax)["b"] == pytest.approx([5, 7, -2])
    assert tops(ax)["stat. error"][0] == pytest.approx(5 + (4 + 4 + 1) ** 0.5)
    assert points(ax) == pytest.approx([4, 7, 1])
    assert points(ax.figure.axes[1]) == pytest.approx([0.8, 1, np.nan], nan_ok=True)
    assert dict(mpl.rcParams) == before


@pytest.mark.parametrize("column", ["wide", "whole", "same", "absent", "$kind"])
def test_any_column_of_many_processes_keeps_its_total_and_its_names_as_text(column, rng, tmp_path):
    def rows():
        numbers = {"wide": rng.lognormal(0, 3, 40), "whole": rng.poisson(2, 40), "same": np.full(40, 1e17)}
        return numbers | {"absent": np.full(40, np.nan), "$kind": rng.choice(list("$_abcdefghijklm"), 40)}

    simulation = {rf"_$\bad{{{k}$": ny.Process(rows(), expected=1 + k) for k in range(12)}
    ax = stacks.stacked(column, simulation, rows(), normalise=True)
    plots.save(ax, tmp_path / "stack.svg")
    top = next(iter(tops(ax).values()))
    assert [top.sum(), points(ax).sum()] == pytest.approx([40 * (column != "absent")] * 2)
    assert len(legend(ax)) == 12 and "others" in legend(ax)


def test_reweighting_is_shown_before_and_after_on_one_scale(rng):
    source = {name: ny.Process({"x": rng.normal(k, 1, 1500)}) for k, name in enumerate("ab")}
    result = ny.reweight(source, {"x": rng.normal(1, 1, 3000)}, learner="fisher")
    before, after = stacks.before_and_after(result, "x", bins=[-9, 0.5, 9])
    assert tops(before)["b"][1] == pytest.approx(1500, rel=0.05)
    assert tops(after)["b"][1] == pytest.approx(result.weights[result.source.table["x"] > 0.5].sum())
    assert before.get_ylim() == after.get_ylim() and legend(after) == ["b", "a", "stat. error", "target"]


@pytest.mark.long
def test_the_classes_take_the_names_of_processes_or_labels_or_the_users(shift_model, rng):
    h0, h1 = rng.normal(0, 1, 300), rng.normal(1, 1, 300)
    background = {"zz": ny.Process(h0[:200]), "top": ny.Process(h0[200:])}
    assert ny.evaluate(shift_model, background, ny.Process(h1)).names == ("zz + top", "H1")
    labelled = ny.split_by_label({"x0": np.r_[h0, h1], "kind": ["gamma"] * 300 + ["hadron"] * 300}, "kind")
    assert ny.evaluate(shift_model, *labelled).names == ("gamma", "hadron")
    page = page_of(ny.evaluate(shift_model, background, ny.Process(h1), names=["<b>", r"$\bad{$"]))
    assert [ax.get_xscale() for ax in page.drawings if ax.get_xlabel() == "efficiency for <b>"] == ["linear", "log"]
    assert not any("H0" in text for ax in page.drawings if ax.get_legend() for text in legend(ax))
    assert "H0: &lt;b&gt;" in (body := page.body()) and "best cut" in body and 'alt="Expected scores"' in body


@pytest.mark.parametrize(
    ("options", "cause"), [({"bins": [1, 0]}, "edges that rise"), ({"bins": 0}, "whole number"), ({}, "holds text")]
)
def test_bad_plots_are_refused(options, cause):
    with pytest.raises(ny.NeymanError, match=cause):
        stacks.stacked("x", {"x": [1.5, 2.5]}, {"x": [1.0] if options else ["a"]}, **options)
