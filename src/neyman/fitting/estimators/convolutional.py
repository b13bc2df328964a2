"""A convolutional network, for images."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, final

import numpy as np

from neyman.errors import NeymanError, require_count
from neyman.fitting.neural_learner import Neural
from neyman.learners.neural.convolutions import Convolutions
from neyman.learners.task import Fit, Task


@final
@dataclass(eq=False, repr=False)
class Convolutional(Neural):
    """For arrays of (row, height, width) or (row, height, width, channel).

    Parameters
    ----------
    filters
        How many in each layer. Each is 5 × 5, with a stride of 2.
    dense
        The width of the layer after those.
    shape
        Of an image. Flat rows need it, unless they are square images.
    jitter
        In training, images move by up to so many pixels: by default 1, or 0 for images under 16 pixels across. That
        blurs the ratio, so the score is then calibrated.
    loss, output, optimizer, learning_rate, batch_size, l2, dropout, epochs, patience, validation, ensemble
        As for `Network`.
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> dark, bright = np.random.default_rng(0).normal(size=(2, 300, 8, 8))
    >>> bright[:, 2:6, 2:6] += 1
    >>> model = ny.fit(dark[10:], bright[10:], learner=ny.Convolutional(filters=2, dense=8))
    >>> bool(model.log_ratio(dark[:10]).mean() < 0 < model.log_ratio(bright[:10]).mean())
    True
    """

    filters: Sequence[int] | int = (16, 32)
    _: KW_ONLY
    dense: int = 128
    shape: Sequence[int] | None = None
    jitter: int | None = None
    patience: int | None = 30
    batch_size: int = 128
    reorders_columns: ClassVar[bool] = False

    def architecture(self, task: Task) -> Convolutions:
        columns = task.x.shape[1]
        given = (task.row_shape or (math.isqrt(columns),) * 2) if self.shape is None else self.shape
        shape = tuple(given) if isinstance(given, Iterable) and np.iterable(given) else (given,)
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
        return Convolutions((shape[0], shape[1], math.prod(shape[2:])), filters, self.dense, jitter, task.outputs)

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
