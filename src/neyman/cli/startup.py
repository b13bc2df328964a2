"""What a command may do to start sooner, when the process is its own."""

import sys
from contextlib import suppress
from contextvars import ContextVar

owns_process: ContextVar[bool] = ContextVar("owns_process", default=False)


def import_bare_lightgbm() -> None:
    """LightGBM imports scikit-learn and pandas if it can, for 0.7 s, to serve classes that the stack does not use."""
    if not owns_process.get():
        return
    hidden = [name for name in ("sklearn", "pandas") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        with suppress(OSError):  # the learner explains a missing library
            import lightgbm  # noqa: F401
    finally:
        for name in hidden:
            del sys.modules[name]
