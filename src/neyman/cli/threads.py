"""`--threads`, for every command. A meta app would lose it to a command whose files may begin with a hyphen."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated

from cyclopts import Parameter

from neyman.parallel import limit_threads

Threads = Annotated[
    int | None,
    Parameter(help="The most threads to compute on. [default: NEYMAN_THREADS, OMP_NUM_THREADS, or the cores granted]"),
]


def with_threads(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def limited(*arguments: object, threads: int | None = None, **keywords: object) -> None:
        with limit_threads(threads):
            command(*arguments, **keywords)

    own = inspect.signature(command)
    option = inspect.Parameter("threads", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Threads)
    limited.__signature__ = own.replace(parameters=[*own.parameters.values(), option])  # type: ignore[attr-defined]
    limited.__annotations__ = command.__annotations__ | {"threads": Threads}
    return limited
