"""One HTML page that needs no other file and runs no script."""

import base64
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from matplotlib.axes import Axes

from neyman.inference.diagnostics import Verdict
from neyman.io.outputs import replacing
from neyman.report.plots import DPI, figure_of

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; color: #1c2128 }
th { text-align: left; font-weight: 600; padding-right: 2rem }
img { vertical-align: top; max-width: 100% }
pre { background: #f4f5f7; padding: 1rem; overflow-x: auto }
table { margin: 1.5rem 0 }
p { margin: .3rem 0; padding: .3rem 1rem; border-left: 4px solid }
.ok { border-color: #1a7f37; background: #eefbf1 }
.warning { border-color: #c77700; background: #fff6e5 }
</style>
"""


@dataclass(frozen=True)
class Page:
    title: str
    verdicts: Sequence[Verdict]
    figures: Sequence[tuple[str, str]]
    drawings: Sequence[Axes]
    details: str

    def body(self) -> str:
        def verdict(own: Verdict) -> str:
            kind, mark = ("ok", "✓") if own.passed else ("warning", "⚠")
            return f'<p class="{kind}">{mark} <strong>{escape(own.check)}</strong>: {escape(own.text)}</p>'

        rows = (f"<tr><th>{escape(label)}</th><td>{escape(value)}</td></tr>" for label, value in self.figures)
        ordered = sorted(self.verdicts, key=lambda own: own.passed)
        parts = [
            f"<h1>{escape(self.title)}</h1>",
            *map(verdict, ordered),
            "<table>",
            *rows,
            "</table>",
            *map(_image, self.drawings),
        ]
        return "\n".join([*parts, f"<pre>{escape(self.details)}</pre>"] if self.details else parts)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as file:
            file.write(f"{_HEAD}<title>{escape(self.title)}</title>{self.body()}</html>".encode())


def _image(ax: Axes) -> str:
    picture = io.BytesIO()
    figure_of(ax).savefig(picture, format="png", dpi=DPI)
    encoded = base64.b64encode(picture.getvalue()).decode()
    title = ax.get_title() or ax.get_title("left") or figure_of(ax).axes[-1].get_xlabel()
    return f'<img width="520" alt="{escape(title)}" src="data:image/png;base64,{encoded}">'
