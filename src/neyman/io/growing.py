"""A log that is still being written."""

import io
import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SECONDS_BETWEEN_LOOKS = 0.1


class Growing(io.FileIO):
    """At its end it waits for more. It ends once it has been cut short, or another file has taken its name."""

    def readinto(self, buffer: WriteableBuffer) -> int:
        while True:
            replaced = self._is_replaced()  # asked first, so that no last line is lost
            if (count := super().readinto(buffer)) or replaced:
                return count or 0
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _is_replaced(self) -> bool:
        with suppress(FileNotFoundError):
            named, own = os.stat(self.name), os.fstat(self.fileno())  # noqa: PTH116
            # Until the new file has a line, the logger may still be writing to the old.
            return own.st_size < self.tell() or (not os.path.samestat(named, own) and named.st_size > 0)
        return False
