"""`ny.load`."""

import os
from typing import Any

from neyman.inference.restoring import restored, understood
from neyman.model.archive import read_archive


def load(path: str | os.PathLike[str]) -> Any:
    """The Model, Test or Detector that was saved at `path`. No code from the file is run."""
    graph, record = read_archive(path)
    with understood(path):
        if record["kind"] != "detector":
            return restored(graph, record)
        from neyman.monitoring.detector import Detector  # only a detector pays for importing Numba

        return Detector.from_record(graph, record, path)
