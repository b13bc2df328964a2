"""Calls in a second interpreter, for a library that cannot run in this one.

multiprocessing will not do: a pool's worker may have no children, and a spawned child runs the user's script again.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Lock

import cloudpickle

from neyman.parallel import cores

# By process, since a fork copies these. An interpreter is kept for what it has compiled, and ends with its input.
_locks: dict[int, Lock] = {}
_interpreters: dict[tuple[int, int], subprocess.Popen[bytes]] = {}


def in_fresh_process[Result](call: Callable[[], Result]) -> Result:
    key, question = (os.getpid(), cores()), cloudpickle.dumps(call)
    with _locks.setdefault(os.getpid(), Lock()):
        other = _interpreters.pop(key, None) or _started()
        assert other.stdin and other.stdout
        try:
            pickle.dump(question, other.stdin)
            other.stdin.flush()
            result, error = pickle.load(other.stdout)
        except EOFError, BrokenPipeError, pickle.UnpicklingError:
            raise OSError("The process that trains the networks has died. It may need more memory.") from None
        except BaseException:  # after Ctrl-C, its reply would be taken for the next call's
            other.kill()
            raise
        _interpreters[key] = other
    if error:
        raise error
    return result


def _started() -> subprocess.Popen[bytes]:
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "NEYMAN_THREADS": str(cores())}
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables)


def _serve() -> None:
    replies = os.dup(1)
    os.dup2(2, 1)  # what a library prints must not mix with the replies
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt), os.fdopen(replies, "wb") as pipe:
        while question := pickle.load(sys.stdin.buffer):
            try:
                reply: tuple[object, Exception | None] = pickle.loads(question)(), None
            except Exception as error:
                reply = None, error
            cloudpickle.dump(reply, pipe)
            pipe.flush()


if __name__ == "__main__":
    _serve()
