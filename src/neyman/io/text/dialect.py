"""What the user has said of a text file."""

import re
from dataclasses import dataclass

from neyman.errors import NeymanError, require_choice, require_count, require_switch


@dataclass(frozen=True)
class Dialect:
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int | None = None
    encoding: str | None = None
    quote: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            if not (isinstance(self.delimiter, str) and re.fullmatch(r"[\t -!#-~]{1,4}", self.delimiter)):
                raise NeymanError(f"The delimiter must be one to four ASCII characters, not {self.delimiter!r:.80}.")
            object.__setattr__(self, "delimiter", self.delimiter.replace("\\t", "\t"))  # as typed in a shell
        if self.decimal is not None:
            require_choice("decimal", self.decimal, (".", ","))
        if self.quote is not None:
            require_choice("quote", self.quote, ('"', "'", "none"))
        if self.skip is not None:
            require_count("skip", self.skip, least=0)
        require_switch("header", self.header)
        try:
            "".encode(self.codec)
        except LookupError, TypeError, ValueError:
            raise NeymanError(f"There is no encoding {self.encoding!r:.80}. Try cp1252 or utf-16.") from None

    @property
    def codec(self) -> str:
        return "utf-8" if self.encoding is None else self.encoding

    @property
    def quote_mark(self) -> str | None:
        return None if self.quote == "none" else self.quote or '"'
