"""A model whose classifier has no ONNX form. It scores in this process, and cannot be saved."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from neyman.errors import NeymanError
from neyman.model.model import Model
from neyman.model.runtime import Runs


@dataclass(frozen=True, eq=False, repr=False)
class LiveModel(Model):
    outputs: Callable[[np.ndarray, np.ndarray], dict[str, np.ndarray]]
    reason: str

    @property
    def runtime(self) -> Runs:
        return self

    def run(self, output: str, numbers: np.ndarray, texts: np.ndarray) -> np.ndarray:
        return self.outputs(numbers.astype(float), texts)[output].astype(float) if len(numbers) else np.empty(0)

    def saveable_graph(self) -> bytes:
        raise NeymanError(f"This model cannot be saved: {self.reason}")

    def __reduce__(self) -> tuple[object, ...]:
        return LiveModel, tuple(getattr(self, part.name) for part in fields(self))
