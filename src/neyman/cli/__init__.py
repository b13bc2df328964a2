"""The `neyman` command. Each command imports the library inside its function, so that help is instant."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

import neyman
from neyman.cli.analysis import analysis
from neyman.cli.demo import demo
from neyman.cli.evaluate import evaluate
from neyman.cli.family import family
from neyman.cli.fit import fit
from neyman.cli.glrt import glrt
from neyman.cli.reweight import reweight
from neyman.cli.score import score
from neyman.cli.test import test
from neyman.cli.threads import with_threads
from neyman.cli.watch import watch
from neyman.errors import NeymanError
from neyman.text import printable

app = App(
    name="neyman",
    help="Learn a likelihood ratio from two samples, and test with it at error rates that hold.",
    help_epilogue="Exit codes: 0 done, 1 the system failed (disk, memory), 2 bad input or usage, 130 interrupted.",
    help_format="plaintext",
    version=neyman.__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
_COMMANDS: list[Callable[..., None]] = [demo, fit, score, evaluate, test, glrt, reweight, analysis, family, watch]
for position, command in enumerate(_COMMANDS):
    app.command(with_threads(command), sort_key=position)


def run() -> None:
    """`main`, as a process of its own."""
    logging.getLogger("distributed.client").disabled = True  # else a lost scheduler prints tracebacks
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        main()
    except SystemExit as stop:
        if isinstance(stop.code, int) and stop.code:  # an ordinary exit would wait for threads that are still at work
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(stop.code)
        raise
    gc.freeze()  # else the exit searches every imported module for garbage, for a tenth of a small fit's time


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(arguments, exit_on_error=False, print_error=False)
            sys.stdout.flush()
        except (NeymanError, CycloptsError) as error:
            _fail(error, 2)
        except BrokenPipeError:  # the reader, such as `head`, has all that it wants
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            _fail(error.strerror if error.strerror and not error.filename else error, 1)
        except MemoryError:
            _fail("There is not enough memory.", 1)
        except KeyboardInterrupt:
            _fail("Interrupted.", 130)


def _show_warning(message: object, *_: object, **__: object) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)


def _fail(cause: object, code: int) -> NoReturn:
    print(f"error: {printable(' '.join(str(cause).splitlines()))}", file=sys.stderr)
    sys.exit(code)
