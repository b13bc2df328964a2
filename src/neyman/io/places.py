"""Where rows lie: the files that a path, a glob, a folder or a URL stands for."""

import glob
import os
import re
import tempfile
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from neyman.errors import NeymanError

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

PathLike = str | os.PathLike[str]
STANDARD_INPUT = "-"


@dataclass(frozen=True)
class Place:
    address: str
    part: str | None = None  # the tree, array or sheet
    depth: int = 0  # the folders above it that the user did not name, whose names may be partitions
    growing: bool = False  # whether to wait at its end for more

    def __str__(self) -> str:
        return shown(self.address)

    @property
    def path(self) -> Path | None:
        return None if self.address == STANDARD_INPUT or is_url(self.address) else Path(self.address)

    @property
    def is_pipe(self) -> bool:
        return self.path.is_fifo() if self.path else self.address == STANDARD_INPUT

    def absolute(self) -> Place:
        return replace(self, address=str(self.path.absolute())) if self.path else self

    def partitions(self, needed: Container[str]) -> dict[str, str]:
        """Columns in folders' names, as Hive, Spark and Arrow write them; in one that the user named, if `needed`."""
        folders = Path(str(self)).parts[:-1]
        return {
            unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
            for k, (key, equals, value) in enumerate(own.partition("=") for own in folders)
            if equals and (k >= len(folders) - self.depth or unquote(key).casefold() in needed)
        }

    @contextmanager
    def local(self) -> Iterator[Path]:
        """A URL is fetched to a file that lasts as long as the block."""
        if self.path:
            yield self.path
            return
        with tempfile.TemporaryDirectory(prefix="neyman-") as folder:
            with reaching(self.address) as (system, path):
                system.get_file(path, str(copy := Path(folder, "fetched")))
            yield copy


def locate(patterns: Sequence[PathLike]) -> list[list[Place]]:
    """The files of each pattern, with the part that is named after its colon."""
    found = [_matches(pattern) for pattern in patterns]
    levels = zip(*(_folders(root) for _, _, root in found))
    named = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))  # the folders that all patterns name
    return [[Place(own, part, len(_folders(own)) - 1 - named) for own in files] for files, part, _ in found]


def split_part(text: str) -> tuple[str, str | None]:
    """Before it is made a path, which on Windows would turn the slashes of `file.root:dir/tree`."""
    split = re.fullmatch(r"((?:\w\w+://[^/]*/|(?!\w\w+://)).*\.\w+):([^:]+)", text)
    return (split[1], split[2].replace("\\", "/")) if split and not os.path.exists(text) else (text, None)  # noqa: PTH110


def names_processes(path: object) -> bool:
    return isinstance(path, str | os.PathLike) and split_part(str(os.fspath(path)))[0].lower().endswith(".toml")


def as_path(path: object) -> Path:
    return Path(os.path.expanduser(_checked(path)))  # noqa: PTH111  (Path's fails on a name such as ~$data.csv)


def is_url(text: str) -> bool:
    return bool(re.match(r"\w\w+://", text))


def shown(address: PathLike) -> str:
    """Without a URL's password or query, which may be secret."""
    if (text := os.fspath(address)) == STANDARD_INPUT:
        return "standard input"
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", text) if is_url(text) else text


@contextmanager
def reaching(url: str) -> Iterator[tuple[AbstractFileSystem, str]]:
    """The file system of a URL, and its path there."""
    import fsspec

    try:
        yield fsspec.url_to_fs(url)
    except FileNotFoundError:
        raise NeymanError(f"There is no file at {shown(url)}.") from None
    except Exception as error:  # each protocol has errors of its own
        cause = re.sub(r"\w+://\S+", lambda own: shown(own[0]), str(error))
        raise NeymanError(f"Cannot fetch {shown(url)}: {cause or type(error).__name__}") from None


def _matches(given: PathLike) -> tuple[list[str], str | None, str]:
    """Also the part, and the folder that the pattern names."""
    pattern, part = split_part(_checked(given))
    if pattern == STANDARD_INPUT:
        return [pattern], None, "."
    if is_url(pattern):
        files = [pattern]
        if urlsplit(pattern).scheme not in ("http", "https"):  # which list no folders
            with reaching(pattern) as (system, path):
                inside = system.glob(path) if "*" in path else system.find(path) if system.isdir(path) else None
                files = files if inside is None else [system.unstrip_protocol(own) for own in inside if _is_data(own)]
    else:
        pattern = str(as_path(pattern))
        if os.path.isdir(pattern):  # noqa: PTH112  (unlike Path's, it takes a name of any length)
            files = [str(own) for own in Path(pattern).rglob("*") if _is_data(*own.relative_to(pattern).parts)]
        else:
            files = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)  # noqa: PTH110, PTH207
        files = [own for own in files if not Path(own).is_dir()]
    if not files:
        raise NeymanError(f"No file matches {shown(pattern)[:300]}.")
    root = re.split(r"[*?\[]", pattern)[0]
    return sorted(files, key=Path), part, root if root not in files and root == pattern else os.path.dirname(root)  # noqa: PTH120


def _is_data(*parts: str) -> bool:
    """As Arrow and Spark have it, which keep their notes in files such as _SUCCESS."""
    return not any(Path(part).name.startswith((".", "_")) for part in parts)


def _folders(address: str) -> tuple[str, ...]:
    return Path(address).absolute().parts


def _checked(path: object) -> str:
    if not (isinstance(path, str | os.PathLike) and re.fullmatch(r"[^\0\ud800-\udc7f]{1,4000}", str(os.fspath(path)))):
        raise NeymanError(f"Expected the path of a file, not {path!r:.80}.")
    return str(os.fspath(path))
