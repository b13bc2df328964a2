"""A log that is still being written."""

import io
import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SECONDS_BETWEEN_LOOKS = 0.1
_BYTES_TO_COMPARE = 4096


class Growing(io.FileIO):
    """At its end it waits for more. It ends once it has been overwritten, or another file has taken its name."""

    _last_read = b""

    def readinto(self, buffer: WriteableBuffer) -> int:
        while not self._is_overwritten():
            replaced = self._is_replaced()  # asked first, so that no last line is lost
            if (count := super().readinto(buffer) or 0) or replaced:
                self._last_read = (self._last_read + bytes(memoryview(buffer)[:count]))[-_BYTES_TO_COMPARE:]
                return count
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        return 0

    def _is_overwritten(self) -> bool:
        """Whether what was last read is no longer there."""
        place = self.tell()
        self.seek(place - len(self._last_read))
        found = super().read(len(self._last_read))
        self.seek(place)
        return found != self._last_read

    def _is_replaced(self) -> bool:
        with suppress(FileNotFoundError):
            named, own = os.stat(self.name), os.fstat(self.fileno())  # noqa: PTH116
            # Until the new file has a line, the logger may still be writing to the old.
            return not os.path.samestat(named, own) and named.st_size > 0
        return False
