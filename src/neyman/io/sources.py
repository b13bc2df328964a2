"""Anything that a user may pass as a sample, turned into a Table."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Unpack, cast

from numpy.typing import ArrayLike

from neyman.data.column_subset import ColumnSubset
from neyman.data.sample import Sample, weighted
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.io.files import ALL, FileOptions, Files
from neyman.io.places import PathLike, names_processes
from neyman.io.plain_rows import as_files as as_files
from neyman.io.plain_rows import plain_table
from neyman.io.process import Process
from neyman.io.process_file import ProcessFile
from neyman.io.processes import Processes

if TYPE_CHECKING:
    from narwhals.typing import IntoFrame

type FilesLike = Files | PathLike | Sequence[PathLike]
type ProcessesLike = Process | Mapping[str, Process]
type SampleLike = ArrayLike | IntoFrame | Mapping[str, ArrayLike] | FilesLike | Table | Sample | ProcessesLike
type WeightsLike = ArrayLike | str | None  # an array, a column or an expression; False for none


def as_table(source: SampleLike, role: str = "the input", subset: ColumnSubset = ALL) -> Table:
    if processes := as_processes(source, role):
        return processes.sample(subset).table
    return plain_table(source, role, subset)


def as_processes(source: object, role: str, weights: object = None) -> Processes | None:
    """None for any other kind of sample. A lone process takes the name of its `role`."""
    if names_processes(source):
        source = ProcessFile.read(cast(PathLike, source)).as_one_sample()
    elif isinstance(source, Process):
        source = {role: source}
    elif isinstance(source, list | tuple) and source and isinstance(source[0], Process):
        raise NeymanError(f"Give the processes of {role} as a dict, by name.")
    if not (
        isinstance(source, Mapping)
        and any(isinstance(own, Process) or hasattr(own, "columns") for own in source.values())
    ):
        return None
    if weights is not None:
        raise NeymanError(f"Processes have their own weights, so {role} takes no others. Give them to each process.")
    return Processes(source)


def as_sample(source: SampleLike, weights: WeightsLike, role: str, positive_total: bool = True) -> Sample:
    """Checked rows with their weights, which are an array, a column's name, or None for equal weights."""
    if processes := as_processes(source, role, weights):
        sample = processes.sample(ALL)
    elif isinstance(source, Sample):
        sample = source if weights is None else weighted(source, weights)
    else:
        sample = weighted(Sample.of(as_table(source, role)), weights)
    if not len(sample):
        name = role.capitalize() if role.startswith("the ") else f"The {role} sample"
        lack = f"no row that passes {sample.table.cut!r}" if sample.table.cut else "no rows or no columns"
        raise NeymanError(f"{name} is empty: {sample.table.origin} has {lack}.")
    if positive_total and not sample.weights.sum() > 0:
        raise NeymanError(f"The weights of {role} sum to {sample.weights.sum():g}; the total must be positive.")
    return sample


def read(path: PathLike | Sequence[PathLike], **options: Unpack[FileOptions]) -> Table:
    """All the rows of some files, in memory. A column of the table is an array, by name or by position.

    Parameters
    ----------
    path
        A path, a glob, a folder, a URL, or a list of them.
    **options
        Those of `ny.Files`.

    Examples
    --------
    >>> from pathlib import Path
    >>> import neyman as ny
    >>> _ = Path("log.csv").write_text("flow;valve\\n1,5;open\\n2,25;shut\\n")
    >>> ny.read("log.csv", define={"twice": "2 * flow"})["twice"].tolist()
    [3.0, 4.5]
    """
    return Files(path, **options).table()
