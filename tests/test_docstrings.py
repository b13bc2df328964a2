"""Every public name says what it takes, and has an example that runs."""

import doctest
import inspect
import re

import pytest

import neyman as ny

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
MADE_BY_THE_LIBRARY = {
    "Alarm",
    "Analysis",
    "Description",
    "Detector",
    "Family",
    "FamilyMeasurement",
    "GlrtResult",
    "Loss",
    "Measurement",
    "Model",
    "Report",
    "ManyModel",
    "ManyReport",
    "Reweighting",
    "Test",
}


def described(thing):
    """The names that head an entry of a NumPy-style section."""
    lines = re.findall(r"^([*\w, ]+)(?: : .*)?\n    \S", inspect.getdoc(thing) or "", re.MULTILINE)
    return {name.strip("* ") for line in lines for name in line.split(",")}


@pytest.mark.parametrize("name", ny.__all__)
def test_the_parameters_are_listed(name):
    thing = getattr(ny, name)
    if name in MADE_BY_THE_LIBRARY:
        assert described(thing) or any(map(described, vars(thing).values()))
    elif not (inspect.isclass(thing) and issubclass(thing, Exception)):
        assert not set(inspect.signature(thing).parameters) - described(thing)


@pytest.mark.parametrize("name", ny.__all__)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    results = [runner.run(own) for own in doctest.DocTestFinder().find(getattr(ny, name), globs={})]
    assert sum(own.attempted for own in results) and not any(own.failed for own in results)
