import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text("utf-8")
]


@pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_run(page, shift_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shift_model.save("model.onnx")
    names = {}
    for snippet in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(snippet, names)
    assert "ny" in names or len(names["log_ratio"]) == 4
