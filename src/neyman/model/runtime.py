"""Running a graph with ONNX Runtime."""

from functools import partial
from typing import Protocol

import numpy as np
import onnxruntime

from neyman.parallel import in_threads
from neyman.progress import progress

MOST_ROWS_AT_ONCE = 8192
_CELLS_PER_CHUNK = 2**16


class Runs(Protocol):
    """Whatever computes a model's outputs."""

    def run(self, output: str, numbers: np.ndarray, texts: np.ndarray) -> np.ndarray: ...


class Runtime:
    """Scores chunks small enough to stay in the cache, one on each core."""

    def __init__(self, graph: bytes, most_rows: int = MOST_ROWS_AT_ONCE) -> None:
        self._graph, self._most_rows = graph, most_rows
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # failures arrive as exceptions
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._only_needed = onnxruntime.RunOptions()
        self._only_needed.only_execute_path_to_fetches = True  # else a score pays for its error too
        self._inputs = {entry.name for entry in self._session.get_inputs()}
        self._shapes = {entry.name: entry.shape[1:] for entry in self._session.get_outputs()}

    def __reduce__(self) -> tuple[type, tuple[bytes, int]]:
        return Runtime, (self._graph, self._most_rows)

    def matrix(self, output: str, x: np.ndarray) -> np.ndarray:
        """An output with several values for each row. One row takes the shortest path."""
        size = min(max(_CELLS_PER_CHUNK // x.shape[1], 256), 4096)
        if len(x) <= size:
            return self._session.run([output], {"x": x})[0]
        return np.concatenate(list(in_threads(partial(self.matrix, output), np.array_split(x, -(-len(x) // size)))))

    def run(self, output: str, numbers: np.ndarray, texts: np.ndarray) -> np.ndarray:
        result = np.empty((len(numbers), *self._shapes[output]))
        size = min(max(_CELLS_PER_CHUNK // max(numbers.shape[1], 1), 256), self._most_rows)

        def run_chunk(start: int) -> int:
            rows = slice(start, start + size)
            given = {"x": np.ascontiguousarray(numbers[rows], np.float64), "text": texts[rows]}
            (result[rows],) = self._session.run(
                [output], {name: given[name] for name in self._inputs}, self._only_needed
            )
            return len(given["x"])

        if len(result) <= size:
            if len(result):
                run_chunk(0)
            return result
        with progress("Scoring", len(result), "rows") as bar:
            for done in in_threads(run_chunk, range(0, len(result), size)):
                bar.update(done)
        return result
