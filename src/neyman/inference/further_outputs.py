"""Adding an output to a model's graph."""

from collections.abc import Callable
from dataclasses import replace

from neyman.model.model import Model
from neyman.model.symbolic import Tensor


def with_output(
    model: Model, name: str, compute: Callable[[Tensor, Tensor, Tensor], Tensor], width: int | None = None
) -> Model:
    """`compute` takes the numbers, the texts and the log-ratio, and gives one value for each row or `width` of them."""
    from neyman.model.graph import inputs_of, outputs_of, serialize
    from neyman.model.messages import ModelProto, by_row

    inputs, before = inputs_of(model.schema), ModelProto.FromString(model.saveable_graph()).graph.output
    names = [own.name for own in before]
    outputs = dict(zip(names, outputs_of(model, inputs, names)))
    file = ModelProto.FromString(
        serialize(outputs | {name: compute(inputs["x"], inputs["text"], outputs["log_ratio"])})
    )
    for declared, own in zip(file.graph.output, [*before, by_row(name, float, width)]):
        declared.CopyFrom(own)
    return replace(model, graph=file.SerializeToString())
