"""`ny.load`."""

import os
from typing import Any

from neyman.decide.fixed_test import Test
from neyman.monitoring.detector import Detector
from neyman.errors import NeymanError
from neyman.model.archive import read_archive
from neyman.model.model import Model


def load(path: str | os.PathLike[str]) -> Any:
    """The Model, Test or Detector that was saved at `path`. No code from the file is run."""
    graph, record = read_archive(path)
    try:
        if record["kind"] == "detector":
            return Detector.from_record(graph, record)
        model = Model.from_record(graph, record)
        return model if record["kind"] == "model" else Test.from_record(model, record["test"])
    except KeyError as error:
        raise NeymanError(
            f"{path} holds something that this release does not know ({error}). Upgrade neyman."
        ) from None


def model_of(saved: Any) -> Model:
    """The model in a Model, a Test, or a file of either."""
    saved = load(saved) if isinstance(saved, str | os.PathLike) else saved
    model = getattr(saved, "model", saved)
    if not isinstance(model, Model):
        raise NeymanError(f"Expected a model from ny.fit or ny.load, not a {type(saved).__name__}.")
    return model
