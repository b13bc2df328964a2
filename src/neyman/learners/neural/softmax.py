"""The cross-entropy of many classes, for a network with one output for each."""

from dataclasses import dataclass

import numpy as np

from neyman.hints import AnyArray


@dataclass(frozen=True)
class Softmax:
    """With equal total weights in all classes, the outputs are log-densities, up to a term for each row."""

    classes: int
    estimates_ratio = True

    def score(self, outputs: AnyArray) -> AnyArray:
        return outputs

    def values(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """For outputs as (..., class)."""
        lowered = outputs - outputs.max(axis=-1, keepdims=True)
        return np.log(np.exp(lowered).sum(axis=-1)) - np.take_along_axis(lowered, labels[..., None], -1)[..., 0]

    def slopes(self, outputs: AnyArray, labels: AnyArray) -> AnyArray:
        """For outputs as (row, class)."""
        xp = outputs.__array_namespace__()
        raised = xp.exp(outputs - xp.max(outputs, axis=1, keepdims=True))
        return raised / xp.sum(raised, axis=1, keepdims=True) - xp.equal(
            xp.reshape(labels, (-1, 1)), xp.arange(self.classes)
        )
