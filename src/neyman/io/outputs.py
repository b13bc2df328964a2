"""Output files, which appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from neyman.errors import NeymanError
from neyman.io.places import PathLike, Place, as_path, locate


def check_output(path: PathLike, inputs: Iterable[PathLike | Place], suffixes: tuple[str, ...]) -> None:
    """Refuse, before any work is done, an output that could not be written or would replace an input."""
    target = as_path(path)
    places = (place for own in inputs for place in ([own] if isinstance(own, Place) else locate([own])[0]))
    if target.exists() and any(place.path and target.samefile(place.path) for place in places):
        raise NeymanError(f"The output {target} is also an input. Choose another name.")
    if target.suffix.lower() not in suffixes:
        raise NeymanError(f"The name of the output {target} must end in {' or '.join(suffixes)}.")
    _check_place(target)


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` if the block completes.

    It has no name while it is written, so that not even a kill leaves a part of it behind.
    """
    target = as_path(path).resolve()
    _check_place(target)
    try:
        with tempfile.TemporaryFile(dir=target.parent) as nameless:
            yield nameless
            nameless.seek(0)
            _publish(nameless, target)
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {target}: {error.strerror}") if error.errno else error from None


def _publish(contents: IO[bytes], target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".neyman-") as folder:
        with (scratch := Path(folder, "unfinished")).open("wb") as file:
            shutil.copyfileobj(contents, file)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


def _check_place(target: Path) -> None:
    if not target.parent.is_dir():
        raise NeymanError(f"Cannot write {target}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise NeymanError(f"Cannot write {target}: it is a folder or a device.")
    if not os.access(target.parent, os.W_OK):
        raise NeymanError(f"Cannot write {target}: there is no permission for the folder {target.parent}.")
