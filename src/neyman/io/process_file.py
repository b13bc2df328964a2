"""The TOML file that describes processes: a table for each, shared keys at the top, and any systematics."""

import glob
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from neyman.errors import NeymanError, within
from neyman.io.files import FileOptions, Files
from neyman.io.places import PathLike, as_path, is_url, shown, split_part
from neyman.io.process import Process
from neyman.io.processes import Processes
from neyman.io.variation import Change, Variation
from neyman.text import listing

type _Table = Mapping[str, object]
_NUMBER, _TEXT = (int, float), (str,)
_SHARED = {
    "weights": (str, bool),
    "cut": _TEXT,
    "define": (dict,),
    "luminosity": _NUMBER,
    "sum_of_weights": (*_NUMBER, str),
}
_OWN = {"files": (str, list), "signal": (bool,), "expected": _NUMBER, "cross_section": _NUMBER, **_SHARED}
_VARIED = {key: kinds for key, kinds in _OWN.items() if key != "signal"} | {"rate": _NUMBER}
_SYSTEMATICS = "systematics"
_IN_WORDS = {
    int: "a number",
    float: "a number",
    str: "text in quotes",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


@dataclass(frozen=True)
class ProcessFile:
    path: str
    processes: Processes  # all of the file's, or those that were named after its colon
    signals: frozenset[str]
    named: bool
    systematics: dict[str, Variation]

    @classmethod
    def read(cls, given: PathLike, options: FileOptions | None = None) -> ProcessFile:
        """`options` are for the files of every process, and their cut lowers the yields."""
        path, part = split_part(str(given))
        document = _parsed(path)
        tables = {
            name: own
            for name, own in document.items()
            if isinstance(own, dict) and ("files" in own or name not in ("define", _SYSTEMATICS))
        }
        shared = {key: own for key, own in document.items() if key not in tables}
        varied = shared.pop(_SYSTEMATICS, {})
        _check(shared, _SHARED, f"The top of {path}")
        for name, own in tables.items():
            _check(own, _OWN, f"[{name}] of {path}")
        if not tables:
            raise NeymanError(f'{path} has no process. Give each a table, as in [top], with files = "top.root".')
        names = list(tables) if part is None else [name.strip() for name in part.split(",")]
        if unknown := [name for name in names if name not in tables]:
            raise NeymanError(f"{path} has no process {listing(unknown)}. It has {listing(tables)}.")
        chosen = {name: tables[name] for name in names}
        made = partial(_process, shared=shared, folder=as_path(path).parent, options=options or {})
        processes, systematics = {}, {}
        for name, own in chosen.items():
            with within(f"[{name}] of {path}"):
                processes[name] = made(own)
        for name, sides in _tables_in(varied, f"[{_SYSTEMATICS}] of {path}").items():
            with within(f"[{_SYSTEMATICS}.{name}] of {path}"):
                _check(sides, {"up": (dict,), "down": (dict,)}, "It")
                if "up" not in sides:
                    raise NeymanError("It needs `up`, as in up.rate = 1.1.")
                changes = {side: _changes(cast(_Table, own), tables, made) for side, own in sides.items()}
                if (own_changes := {k: {p: c for p, c in own.items() if p in chosen} for k, own in changes.items()})[
                    "up"
                ]:
                    systematics[name] = Variation(**own_changes)
        signals = frozenset(name for name in names if tables[name].get("signal"))
        return cls(path, Processes(processes), signals, part is not None, systematics)

    @property
    def files(self) -> list[Files]:
        """Of the processes, and of their variations."""
        varied = (own for each in self.systematics.values() for own in each.changes(self.processes))
        return [*self.processes.files, *(cast(Files, own.rows) for own in varied if isinstance(own, Process))]

    def as_one_sample(self) -> Processes:
        return self.processes if self.named else self._those(signal=False)

    def as_two_samples(self) -> tuple[Processes, Processes]:
        return self._those(signal=False), self._those(signal=True)

    def _those(self, signal: bool) -> Processes:
        if not (chosen := {name: own for name, own in self.processes.items() if (name in self.signals) == signal}):
            raise NeymanError(
                f"{'None' if signal else 'Each'} of the processes {listing(self.processes)} of {self.path} has "
                f"signal = true, so there is no {'signal' if signal else 'background'}."
            )
        return Processes(chosen)


def _parsed(path: str) -> dict[str, object]:
    if is_url(path):
        raise NeymanError(f"{shown(path)} describes processes, and must be a local file. Its files may be URLs.")
    try:
        return tomllib.loads(as_path(path).read_text("utf-8-sig"))
    except FileNotFoundError:
        raise NeymanError(f"No file matches {path}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, IsADirectoryError) as error:
        raise NeymanError(f"{path} is not a TOML file: {error}") from None


def _check(keys: Mapping[str, object], kinds: Mapping[str, tuple[type, ...]], where: str) -> None:
    for key, value in keys.items():
        if key not in kinds:
            raise NeymanError(f"{where} has the unknown key {key!r}. It takes {', '.join(kinds)}.")
        if type(value) not in kinds[key] or (key == "weights" and value is True):
            words = " or ".join(dict.fromkeys(_IN_WORDS[kind] for kind in kinds[key]))
            words = words.replace("true or ", "") if key == "weights" else words
            raise NeymanError(f"{where} has {key} = {value!r:.80}, where it takes {words}.")


def _tables_in(table: object, where: str) -> dict[str, _Table]:
    if not (isinstance(table, dict) and all(isinstance(own, dict) for own in table.values())):
        raise NeymanError(f"{where} takes a table for each, as in [{_SYSTEMATICS}.luminosity].")
    return table


def _changes(side: _Table, tables: Mapping[str, _Table], made: Callable[[_Table], Process]) -> dict[str, Change]:
    """Keys that stand by themselves are for all processes. Those in a process's table take the place of its own."""
    common = {key: own for key, own in side.items() if key not in tables}
    _check(common, _VARIED, f"Beside the processes {listing(tables)}, a side")
    changes: dict[str, Change] = {}
    for name, own in _tables_in({name: side.get(name, {}) for name in tables}, "A side, of processes,").items():
        _check(own, _VARIED, f"The process {name!r}")
        if "rate" in (keys := {**common, **own}) and len(keys) > 1:
            raise NeymanError(
                f"The rate of {name!r} stands alone. With other keys, give `expected` or `cross_section`."
            )
        if list(keys) == ["rate"] or (list(keys) == ["weights"] and keys["weights"]):
            (changes[name],) = cast(Iterable[float | str], keys.values())
        elif keys:
            changes[name] = made({**tables[name], **keys, "define": _definitions(tables[name], common, own)})
    return changes


def _definitions(*tables: Mapping[str, object]) -> dict[str, str]:
    """A later one's take the place of an earlier one's."""
    return {name: text for own in tables for name, text in cast(dict[str, str], own.get("define") or {}).items()}


def _process(own: Mapping[str, object], shared: Mapping[str, object], folder: Path, options: FileOptions) -> Process:
    """A process's own key takes the place of a shared one, but both cuts apply."""
    patterns = [own["files"]] if isinstance(own.get("files"), str) else cast(list[object], own.get("files"))
    if not (patterns and all(isinstance(pattern, str) for pattern in patterns)):
        raise NeymanError("`files` is needed: a path or a glob in quotes, or a list of them.")
    paths = [_beside(folder, str(pattern)) for pattern in patterns]
    files = Files(
        paths, **cast(FileOptions, {**options, "cut": own.get("cut"), "define": _definitions(options, shared, own)})
    )
    keys = {**(shared if "cross_section" in own else {"weights": shared.get("weights")}), **own}
    process = Process(files, **{k: value for k, value in keys.items() if k not in ("files", "signal", "cut", "define")})  # type: ignore[arg-type]
    process.shared_cut, process.later_cut = cast(str | None, shared.get("cut")), options.get("cut")
    return process


def _beside(folder: Path, pattern: str) -> str:
    if is_url(pattern) or as_path(pattern).is_absolute() or folder == Path():
        return pattern
    return f"{folder if glob.escape(pattern) == pattern else glob.escape(str(folder))}/{pattern}"
