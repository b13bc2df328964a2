"""A convolutional network, for images."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, final

import numpy as np

from neyman.errors import NeymanError, require_count
from neyman.fitting.neural_learner import Neural
from neyman.learners.task import Fit, Task
from neyman.model import symbolic
from neyman.model.activations import relu


@dataclass(frozen=True)
class _Convolutions:
    """Each layer has 5 × 5 filters and a stride of 2. A dense layer follows the last."""

    shape: tuple[int, int, int]  # height, width, channels
    filters: tuple[int, ...]
    dense: int
    jitter: int

    def varied(self, x: Any, step: Any) -> Any:
        """A training batch, moved by up to `jitter` pixels each way. Every offset comes up in turn."""
        from jax import lax

        margin, span = (self.jitter, self.jitter), 2 * self.jitter + 1
        padded = x.__array_namespace__().pad(x.reshape(-1, *self.shape), ((0, 0), margin, margin, (0, 0)), mode="edge")
        corner = (0, step % span, step // span % span, 0)
        return lax.dynamic_slice(padded, corner, (len(x), *self.shape)).reshape(x.shape)

    def __call__(self, parameters: dict[str, Any], x: Any) -> Any:
        output = parameters["weight_output"] @ self.last_units(parameters, x) + parameters["bias_output"]
        return x.__array_namespace__().reshape(output, (-1,))

    def last_units(self, parameters: dict[str, Any], x: Any) -> Any:
        xp = x.__array_namespace__()
        images = xp.reshape(x, (-1, *self.shape))
        for layer in range(len(self.filters)):
            images = relu(_convolved(images, parameters[f"weight{layer}"]) + parameters[f"bias{layer}"])
        flat = xp.reshape(images, (-1, parameters["weight_dense"].shape[1]))
        return relu(parameters["weight_dense"] @ flat.T + parameters["bias_dense"])

    def width(self, columns: int) -> int:
        return columns

    def initial(self, columns: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        (height, width, channels), parameters = self.shape, {}
        for layer, count in enumerate(self.filters):
            parameters[f"weight{layer}"] = rng.normal(size=(5, 5, channels, count)) * np.sqrt(2 / 25 / channels)
            parameters[f"bias{layer}"] = np.zeros(count)
            height, width, channels = -(-height // 2), -(-width // 2), count
        inputs = height * width * channels
        return parameters | {
            "weight_dense": rng.normal(size=(self.dense, inputs)) / np.sqrt(inputs),
            "bias_dense": np.zeros((self.dense, 1)),
            "weight_output": rng.normal(size=(1, self.dense)) * 0.1 / np.sqrt(self.dense),
            "bias_output": np.zeros((1, 1)),
        }

    def frozen(self, parameters: dict[str, np.ndarray], columns: int) -> dict[str, np.ndarray]:
        return parameters


def _convolved(images: Any, filters: Any) -> Any:
    if isinstance(images, symbolic.Tensor):
        planes = symbolic.apply("Transpose", images, perm=[0, 3, 1, 2])
        planes = symbolic.apply("Conv", planes, filters.transpose(3, 2, 0, 1), strides=[2, 2], pads=[2] * 4)
        return symbolic.apply("Transpose", planes, perm=[0, 2, 3, 1])
    # As one product of patches and filters: inside a loop on a CPU, XLA's own convolution is seven times as slow.
    xp, (_, height, width, _) = images.__array_namespace__(), images.shape
    padded = xp.pad(images, ((0, 0), (2, 2), (2, 2), (0, 0)))
    strips = xp.concat([padded[:, :, j : j + width : 2] for j in range(5)], axis=3)
    patches = xp.concat([strips[:, i : i + height : 2] for i in range(5)], axis=3)
    return (patches.reshape(-1, patches.shape[3]) @ filters.reshape(patches.shape[3], -1)).reshape(
        *patches.shape[:3], -1
    )


@final
@dataclass(eq=False, repr=False)
class Convolutional(Neural):
    """For arrays of (row, height, width) or (row, height, width, channel). It takes `Network`'s training settings.

    Flat rows need `shape`, unless they are square images. In training, images move by up to `jitter` pixels: by
    default 1, or 0 for images under 16 pixels across. That blurs the ratio, so the score is then calibrated.
    """

    filters: Sequence[int] = (16, 32)
    _: KW_ONLY
    dense: int = 128
    shape: Sequence[int] | None = None
    jitter: int | None = None
    patience: int | None = 30
    batch_size: int = 128
    reorders_columns: ClassVar[bool] = False

    def architecture(self, task: Task) -> _Convolutions:
        columns = task.x.shape[1]
        given: Any = (task.row_shape or (math.isqrt(columns),) * 2) if self.shape is None else self.shape
        shape = tuple(given) if np.iterable(given) else (given,)
        filters = tuple(self.filters) if isinstance(self.filters, Sequence) else (self.filters,)
        for size in (*filters, self.dense, *shape):
            require_count("Each of filters, dense and shape", size, most=4096)
        if len(shape) not in (2, 3) or math.prod(shape) != columns:
            raise NeymanError(
                f"{columns} features do not make an image of shape {shape}. Give shape=(height, width) or "
                "(height, width, channels), and pixels with no missing values."
            )
        jitter = int(min(shape[:2]) >= 16) if self.jitter is None else self.jitter
        require_count("jitter", jitter, least=0, most=64)
        return _Convolutions((shape[0], shape[1], math.prod(shape[2:])), filters, self.dense, jitter)

    def learn(self, task: Task) -> Fit:
        # The encoder centred each pixel by itself, which would hide from the filters that all pixels are alike.
        origins = (
            [pixel.origin / pixel.unit for pixel in task.encoder.numeric] if task.encoder and task.pixels else [0.0]
        )
        lift = (np.array(origins) - np.mean(origins)).astype(np.float32)
        fit = super().learn(replace(task, x=task.x + lift))
        blurred = self.architecture(task).jitter and self.validation != 0
        return replace(fit, forward=lambda x: fit.forward(x + lift), is_log_ratio=fit.is_log_ratio and not blurred)

    def _default_dropout(self, task: Task) -> float:
        return 0.2 if task.pixels else 0.0

    def _adam_rate(self, task: Task) -> float:
        return 0.003
