"""`ny.load`."""

import os
from typing import TYPE_CHECKING

from neyman.inference.restoring import restored, understood
from neyman.model.archive import read_archive

if TYPE_CHECKING:
    from neyman.inference.fixed_test import Test
    from neyman.model.model import Model
    from neyman.monitoring.detector import Detector


def load(path: str | os.PathLike[str]) -> "Model | Test | Detector":
    """The Model, Test or Detector that was saved at `path`. No code from the file is run."""
    graph, record = read_archive(path)
    with understood(path):
        if record["kind"] != "detector":
            return restored(graph, record)
        from neyman.monitoring import saving  # only a detector pays for importing Numba

        return saving.load(graph, record, path)
