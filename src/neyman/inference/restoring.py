"""Models and tests from their files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from neyman.errors import NeymanError
from neyman.inference.fixed_test import Test
from neyman.model.archive import read_archive
from neyman.model.many import ManyModel
from neyman.model.model import Model
from neyman.model.records import SavedAnalysis, SavedModel, SavedTest

type ModelLike = Model | ManyModel | Test | str | os.PathLike[str]


@contextmanager
def understood(path: object) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise NeymanError(
            f"{path} holds something that this release does not know ({error}). Upgrade neyman."
        ) from None


def restored(graph: bytes, record: SavedModel | SavedTest | SavedAnalysis) -> Model | ManyModel | Test:
    if record["kind"] == "many":
        return ManyModel.from_record(graph, record)
    model = Model.from_record(graph, record)
    return Test.from_record(model, record["test"]) if record["kind"] == "test" else model


def model_of(saved: object) -> Model:
    """The model of two hypotheses in a Model, a Test, or a file of either."""
    if isinstance(model := any_model_of(saved), ManyModel):
        raise NeymanError("This needs a model of two hypotheses, from ny.fit; not one from ny.fit_many.")
    return model


def any_model_of(saved: object) -> Model | ManyModel:
    if isinstance(saved, str | os.PathLike):
        graph, record = read_archive(saved)
        with understood(saved):
            if record["kind"] == "detector" or record["kind"] == "glrt" or record["kind"] == "family":
                kind = {"detector": "Detector", "glrt": "CalibratedGlrt", "family": "Family"}[record["kind"]]
                raise NeymanError(f"Expected a model from ny.fit or ny.load, not a {kind}.")
            saved = restored(graph, record)
    model = getattr(saved, "model", saved)
    if not isinstance(model, Model | ManyModel):
        raise NeymanError(f"Expected a model from ny.fit or ny.load, not a {type(saved).__name__}.")
    return model
