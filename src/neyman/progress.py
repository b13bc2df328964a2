"""Progress bars on standard error, for work that turns out to be long."""

import sys
from threading import RLock

from tqdm import tqdm


class _Bar(tqdm):
    """With a lock of threads alone. tqdm's own spans processes, and starts one more to clean up after it."""


_Bar.set_lock(RLock())


def progress(label: str, total: int | None, unit: str) -> tqdm:
    """A bar that stays hidden for four seconds. TQDM_DISABLE=1 in the environment hides it for good."""
    live = sys.stderr.isatty()  # a log file keeps every update, and needs the last one's line ended
    return _Bar(desc=label, total=total, unit=f" {unit}", delay=4, mininterval=0.2 if live else 5.0, leave=not live)
