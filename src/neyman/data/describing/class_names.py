"""What to call the classes in a report."""

from collections.abc import Sequence

from neyman.data.describing.description import Description
from neyman.data.sample import Sample
from neyman.data.spellings import as_number
from neyman.errors import NeymanError

_LONGEST = 24  # characters of joined names, which leaves room for a word in a legend


def class_names(described: Description, given: object = None, usual: Sequence[str] = ("H0", "H1")) -> tuple[str, str]:
    """The user's; or else those of the processes or the labels; or else the `usual` ones."""
    if given is not None:
        names = [own.strip() for own in given.split(",")] if isinstance(given, str) else given
        are_texts = isinstance(names, Sequence) and all(isinstance(own, str) and own for own in names)
        if not (are_texts and isinstance(names, Sequence) and len(names) == len(set(names)) == 2):
            raise NeymanError(f"names takes two different names, one for each sample; not {given!r:.80}.")
        return names[0], names[1]
    first, second = (_own(side, role) or name for side, role, name in zip(described.samples, described.names, usual))
    return (first, second) if first != second else (usual[0], usual[1])


def _own(sample: Sample, role: str) -> str | None:
    if sample.processes and (names := sample.processes.names) != (role,):
        joined = " + ".join(names)
        return joined if len(names) == 1 or len(joined) <= _LONGEST else f"{names[0]} + {len(names) - 1} more"
    if sample.label and as_number(sample.label) is not None:
        return f"{sample.label_column} = {sample.label}"
    return sample.label
