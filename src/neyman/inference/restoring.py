"""Models and tests from their files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from neyman.errors import NeymanError
from neyman.inference.fixed_test import Test
from neyman.model.archive import read_archive
from neyman.model.model import Model
from neyman.model.records import SavedModel, SavedTest

type ModelLike = Model | Test | str | os.PathLike[str]


@contextmanager
def understood(path: object) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise NeymanError(
            f"{path} holds something that this release does not know ({error}). Upgrade neyman."
        ) from None


def restored(graph: bytes, record: SavedModel | SavedTest) -> Model | Test:
    model = Model.from_record(graph, record)
    return model if record["kind"] == "model" else Test.from_record(model, record["test"])


def model_of(saved: object) -> Model:
    """The model in a Model, a Test, or a file of either."""
    if isinstance(saved, str | os.PathLike):
        graph, record = read_archive(saved)
        with understood(saved):
            if record["kind"] == "detector":
                raise NeymanError("Expected a model from ny.fit or ny.load, not a Detector.")
            saved = restored(graph, record)
    model = getattr(saved, "model", saved)
    if not isinstance(model, Model):
        raise NeymanError(f"Expected a model from ny.fit or ny.load, not a {type(saved).__name__}.")
    return model
