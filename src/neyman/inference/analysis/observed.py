"""The events that an analysis measures."""

import numpy as np
from scipy import special

from neyman.data.describing.copies import find_matches
from neyman.data.expressions import names_in
from neyman.data.sample import Sample
from neyman.data.table import Table
from neyman.errors import NeymanError, require_switch, warn
from neyman.io.sources import SampleLike, as_files, as_processes, as_table
from neyman.model.model import Model

_UNLIKELY = 1e-3  # a chance


def observed(model: Model, data: SampleLike, copies: bool | None) -> tuple[Sample, list[str]]:
    """The rows that pass the analysis's cut, each with the number of events that it counts for; and notes on them."""
    require_switch("copies", copies)
    cut, subset, notes = model.remembered.cut, model.schema.subset, []
    subset = subset.perhaps_for(cut.texts) if cut else subset
    if processes := as_processes(data, "the data"):
        sample = processes.sample(subset)
    elif (files := as_files(data)) and files.holdout:
        raise NeymanError("A holdout would leave only a part of the events. Measure them without one.")
    else:
        sample = Sample.of(as_table(data.table if isinstance(data, Sample) else data, "the data", subset))
    own = sample.table.cut
    if own and not (cut and own in cut.text) and set(map(sample.table.find, names_in(own))) & set(model.columns):
        raise NeymanError(f"Only the data passed the cut {own!r}. Build the analysis with it, and it applies to both.")
    sample = sample.where(cut.passing(sample.table)) if cut and len(sample) else sample
    if len(sample) and not (processes or copies) and (first := _first_copies(model, sample.table)) is not None:
        kept = first == np.arange(len(first))
        notes.append(f"{np.count_nonzero(~kept):,} of the {len(kept):,} rows of the data are copies of others. ")
        if copies is False or not _could_be_redrawn(first, sample.table):
            sample = sample.take(kept)
            notes[0] += "Each set counts once. To count every row, give copies=True (--copies)."
        else:
            notes[0] += (
                "That is as in a draw with replacement, so every row counts. "
                "To count each set once, give copies=False (--no-copies)."
            )
        warn(notes[0])
    return sample, notes


def _first_copies(model: Model, table: Table) -> np.ndarray | None:
    """Copies are judged against a second sample, for which one row that matches none stands."""
    columns = [np.append(own, "\0" if own.dtype == object else np.inf) for own in model.schema.raw(table).values()]
    found = find_matches(columns, np.arange(len(table) + 1) == len(table), within=True).copy_of
    return None if found is None else found[:-1]


def _could_be_redrawn(first: np.ndarray, table: Table) -> bool:
    """Events that two streams share come in pairs, or in two files. A Poisson draw has 2n₂²/3n₁ triples."""
    file = np.searchsorted(table.file_starts, np.arange(len(first)), side="right")
    _, singles, pairs, triples = np.bincount(np.bincount(first), minlength=4)[:4]
    return bool((file == file[first]).all() and special.pdtr(triples, 2 * pairs**2 / (3 * singles + 1e-9)) > _UNLIKELY)
