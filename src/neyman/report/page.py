"""One HTML page that needs no other file and runs no script."""

import base64
import io
import os
from collections.abc import Sequence
from html import escape
from typing import Any

from neyman.data.writers import replacing

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; color: #1c2128 }
th { text-align: left; font-weight: 600; padding-right: 2rem }
img { width: 33rem; max-width: 100% }
pre { background: #f4f5f7; padding: 1rem; overflow-x: auto }
.note { border-left: 4px solid #c77700; background: #fff6e5; padding: .5rem 1rem }
</style>
"""


def write_page(
    path: str | os.PathLike[str],
    title: str,
    notes: Sequence[str],
    figures: Sequence[tuple[str, str]],
    drawings: Sequence[Any],
    model_summary: str,
) -> None:
    parts = [
        f"{_HEAD}<title>{escape(title)}</title><h1>{escape(title)}</h1>",
        *(f'<p class="note">{escape(note)}</p>' for note in notes),
        "<table>",
        *(f"<tr><th>{escape(label)}</th><td>{escape(value)}</td></tr>" for label, value in figures),
        "</table><h2>Plots</h2>",
        *map(_image, drawings),
        f"<h2>Model</h2><pre>{escape(model_summary)}</pre></html>",
    ]
    with replacing(path) as scratch:
        scratch.write_text("\n".join(parts), encoding="utf-8")


def _image(ax: Any) -> str:
    picture = io.BytesIO()
    ax.figure.savefig(picture, format="png", dpi=130)
    encoded = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{escape(ax.get_title())}" src="data:image/png;base64,{encoded}">'
