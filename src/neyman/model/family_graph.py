"""A family's graph. Its input `parameters` holds points, and its outputs have a column for each of them."""

from collections.abc import Callable

import numpy as np

from neyman.data.schema import Schema
from neyman.model.graph import argument, inputs_of, serialize
from neyman.model.messages import ModelProto
from neyman.model.parameter_box import Box
from neyman.model.runtime import Runtime
from neyman.model.symbolic import Tensor, astype, with_integers
from neyman.parallel import in_threads

DENSITY, DISAGREEMENT, _PARAMETERS = "log_density", "disagreement", "parameters"
_CELLS_AT_ONCE, _MOST_ROWS = 2**15, 2048  # so that a chunk stays in the cache


def family_graph(both: Callable[[Tensor, Tensor, Tensor], list[Tensor]], schema: Schema, box: Box) -> bytes:
    """`both` gives two members' log-densities, as (row, 1, point)."""
    points = astype(box.to_cube(argument(_PARAMETERS, np.float64, len(box.names))), np.float32)
    points = with_integers("Unsqueeze", points.T, [0])
    inputs = inputs_of(schema)
    first, second = (with_integers("Squeeze", own, [1]) for own in both(inputs["x"], inputs["text"], points))
    file = ModelProto.FromString(serialize({DENSITY: (first + second) * 0.5, DISAGREEMENT: (first - second) * 0.5}))
    next(own for own in file.graph.input if own.name == _PARAMETERS).type.tensor_type.shape.dim[0].dim_param = "points"
    for output in file.graph.output:
        output.type.tensor_type.shape.dim.add(dim_param="points")
    return file.SerializeToString()


class FamilyRuntime(Runtime):
    def at(self, values: np.ndarray, numbers: np.ndarray, texts: np.ndarray, output: str = DENSITY) -> np.ndarray:
        """(row, point), for `values` of (point, parameter)."""
        size = min(_CELLS_AT_ONCE // len(values) + 1, _MOST_ROWS)

        def run_chunk(start: int) -> np.ndarray:
            rows = slice(start, start + size)
            given = {"x": np.ascontiguousarray(numbers[rows], float), "text": texts[rows], _PARAMETERS: values}
            return self._session.run([output], {name: given[name] for name in self._inputs}, self._only_needed)[0]

        return np.concatenate([np.empty((0, len(values))), *in_threads(run_chunk, range(0, len(numbers), size))])
