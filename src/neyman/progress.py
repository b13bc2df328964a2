"""Progress bars on standard error, for work that turns out to be long."""

import sys

from tqdm import tqdm


def progress(label: str, total: int | None, unit: str) -> tqdm:
    """A bar that stays hidden for four seconds. TQDM_DISABLE=1 in the environment hides it for good."""
    interval = 0.2 if sys.stderr.isatty() else 5.0  # a log file keeps every update
    return tqdm(desc=label, total=total, unit=f" {unit}", delay=4, mininterval=interval, leave=False)
