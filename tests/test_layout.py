"""What the import rules cannot check."""

from collections import Counter
from pathlib import Path

import neyman as ny

SOURCE = Path(ny.__file__).parent


def test_no_file_name_occurs_twice():
    names = Counter(path.name for path in SOURCE.rglob("*.py"))
    assert {name for name, count in names.items() if count > 1} == {"__init__.py"}


def test_the_tests_mirror_the_folders():
    tested = {path.parent.name for path in Path(__file__).parent.glob("*/test_*.py")}
    assert tested == {path.parent.name for path in SOURCE.glob("*/__init__.py")}
