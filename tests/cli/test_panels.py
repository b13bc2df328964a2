"""The commands, each in its own process, on real tables of repeated measurements."""

import pytest

from benchmarks.panels import PANELS, figures, halves

pytestmark = pytest.mark.long


@pytest.mark.parametrize("name", PANELS)
def test_subjects_split_at_random_are_no_different(name, tmp_path):
    found = figures(*halves(name, seed=0), tmp_path, "--effort", "quick")
    assert found["unit"] == f"groups by {PANELS[name][0]!r}"
    assert found["printed AUC"] < 0.52 and abs(found["evaluated AUC"] - 0.5) <= 3 * found["its error"] + 1e-9
    assert found["power at 0.1"] < 0.13 and found["glrt p"] > 0.01 and found["effective share"] > 0.99


@pytest.mark.parametrize("name", PANELS)
def test_subjects_split_by_a_trait_are(name, tmp_path):
    found = figures(*halves(name), tmp_path, "--effort", "quick")
    assert found["evaluated AUC"] > 0.8 and found["printed AUC"] == pytest.approx(found["evaluated AUC"], abs=0.02)
    assert found["power at 0.1"] > 0.4 and found["glrt p"] < 0.001 and found["effective share"] < 0.6
