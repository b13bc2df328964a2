"""The forward pass of a convolutional network."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from neyman.hints import AnyArray
from neyman.learners.neural.architecture import Parameters, by_row
from neyman.model import symbolic
from neyman.model.activations import relu

if TYPE_CHECKING:
    import jax


@dataclass(frozen=True)
class Convolutions:
    """Each layer has 5 × 5 filters and a stride of 2. A dense layer follows the last."""

    shape: tuple[int, int, int]  # height, width, channels
    filters: tuple[int, ...]
    dense: int
    jitter: int
    outputs: int = 1

    def varied(self, x: jax.Array, step: jax.Array) -> jax.Array:
        """A training batch, moved by up to `jitter` pixels each way. Every offset comes up in turn."""
        from jax import lax

        margin, span = (self.jitter, self.jitter), 2 * self.jitter + 1
        padded = x.__array_namespace__().pad(x.reshape(-1, *self.shape), ((0, 0), margin, margin, (0, 0)), mode="edge")
        corner = (0, step % span, step // span % span, 0)
        return lax.dynamic_slice(padded, corner, (len(x), *self.shape)).reshape(x.shape)

    def __call__(self, parameters: Parameters, x: AnyArray) -> AnyArray:
        output = parameters["weight_output"] @ self.last_units(parameters, x) + parameters["bias_output"]
        return by_row(output, self.outputs)

    def last_units(self, parameters: Parameters, x: AnyArray) -> AnyArray:
        xp = x.__array_namespace__()
        images = xp.reshape(x, (-1, *self.shape))
        for layer in range(len(self.filters)):
            images = relu(_convolved(images, parameters[f"weight{layer}"]) + parameters[f"bias{layer}"])
        flat = xp.reshape(images, (-1, parameters["weight_dense"].shape[1]))
        return relu(parameters["weight_dense"] @ flat.T + parameters["bias_dense"])

    def width(self, columns: int) -> int:
        return columns

    def initial(self, columns: int, rng: np.random.Generator) -> Parameters:
        (height, width, channels), parameters = self.shape, {}
        for layer, count in enumerate(self.filters):
            parameters[f"weight{layer}"] = rng.normal(size=(5, 5, channels, count)) * np.sqrt(2 / 25 / channels)
            parameters[f"bias{layer}"] = np.zeros(count)
            height, width, channels = -(-height // 2), -(-width // 2), count
        inputs = height * width * channels
        return parameters | {
            "weight_dense": rng.normal(size=(self.dense, inputs)) / np.sqrt(inputs),
            "bias_dense": np.zeros((self.dense, 1)),
            "weight_output": rng.normal(size=(self.outputs, self.dense)) * 0.1 / np.sqrt(self.dense),
            "bias_output": np.zeros((self.outputs, 1)),
        }

    def frozen(self, parameters: Parameters, columns: int) -> Parameters:
        return parameters


def _convolved(images: AnyArray, filters: np.ndarray) -> AnyArray:
    if isinstance(images, symbolic.Tensor):
        planes = symbolic.apply("Transpose", images, perm=[0, 3, 1, 2])
        planes = symbolic.apply("Conv", planes, filters.transpose(3, 2, 0, 1), strides=[2, 2], pads=[2] * 4)
        return cast(AnyArray, symbolic.apply("Transpose", planes, perm=[0, 2, 3, 1]))
    # As one product of patches and filters: inside a loop on a CPU, XLA's own convolution is seven times as slow.
    xp = images.__array_namespace__()
    padded = xp.pad(images, ((0, 0), (2, 2), (2, 2), (0, 0)))
    strips = xp.concat([padded[:, :, j : j + padded.shape[2] - 4 : 2] for j in range(5)], axis=3)
    patches = xp.concat([strips[:, i : i + padded.shape[1] - 4 : 2] for i in range(5)], axis=3)
    outputs = patches.reshape(-1, patches.shape[3]) @ filters.reshape(patches.shape[3], -1)
    return outputs.reshape(*patches.shape[:3], -1)
