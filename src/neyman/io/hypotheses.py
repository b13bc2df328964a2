"""Samples by name, with their weights and groups, as the inputs of a description."""

from collections.abc import Mapping
from typing import cast

from neyman.data.describing.choices import GroupLike
from neyman.data.spellings import spelled
from neyman.errors import NeymanError
from neyman.io.described import Inputs
from neyman.io.places import PathLike, names_processes
from neyman.io.process_file import ProcessFile
from neyman.io.sources import SampleLike, WeightsLike
from neyman.text import listing


def inputs_of_many(
    samples: object, weights: object, group: object, label: str | None, most: int
) -> tuple[Inputs, GroupLike]:
    """With `label`, the samples are one table. Weights and groups are for all, unless they are given by name."""
    if label is not None:
        if not isinstance(label, str | int):
            raise NeymanError("label takes the name of a column of the table. Add the classes to it as one.")
        if isinstance(weights, Mapping) or isinstance(group, Mapping) or hasattr(group, "dtype"):
            raise NeymanError("For one labelled table, name a column of it as the weights or the group.")
        own = cast(WeightsLike, weights)
        return Inputs([cast(SampleLike, samples)], (own, own), label=label, most_classes=most), cast(GroupLike, group)
    samples = each_by_name(samples)
    if not isinstance(samples, Mapping):
        raise NeymanError("Give a dict of each hypothesis's sample by its name, or one table and `label`.")
    names = list(map(spelled, samples))
    if not 2 <= len(names) <= most or "" in names or len(set(names)) < len(names):
        raise NeymanError(
            f"There must be from 2 to {most} hypotheses, each with a name of its own; not {listing(names)}."
        )
    if not (weights is None or weights is False or isinstance(weights, str | Mapping)):
        raise NeymanError("weights takes a column's name or an expression, or a dict of each sample's weights by name.")
    each = _by_name(weights, names, "weights") if isinstance(weights, Mapping) else [weights] * len(names)
    if isinstance(group, Mapping):
        if any(own is None for own in _by_name(group, names, "group")):
            raise NeymanError(f"group needs an array for each of {listing(names)}.")
        group = tuple(_by_name(group, names, "group"))
    return Inputs(list(samples.values()), cast(list[WeightsLike], each), names), cast(GroupLike, group)


def each_by_name(samples: object) -> object:
    """In a file of processes, each is a hypothesis."""
    return ProcessFile.read(cast(PathLike, samples)).processes if names_processes(samples) else samples


def _by_name(values: Mapping[object, object], names: list[str], role: str) -> list[object]:
    named = {spelled(name): value for name, value in values.items()}
    if unknown := named.keys() - set(names):
        raise NeymanError(f"{role} names {listing(sorted(unknown))}, but the hypotheses are {listing(names)}.")
    return [named.get(name) for name in names]
