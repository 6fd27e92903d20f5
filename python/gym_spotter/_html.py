"""Builds the views that notebooks show. Every piece of text is escaped here, and nowhere else."""

import html
import re
from collections.abc import Iterable

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CELL = "text-align:left;vertical-align:top;padding:2px 8px"
# Jupyter looks for mathematics between dollar signs, except under these classes.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"

BLUE = "#1a73e8"
RED = "#d93025"


def escape(text: object) -> str:
    return html.escape(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text)))


def card(title: str, rows: Iterable[tuple[str, object]], colour: str = BLUE) -> str:
    """Returns a title over a table. Rows with no value are left out."""
    body = "".join(
        f'<tr><th style="{_CELL};white-space:nowrap">{escape(label)}</th><td style="{_CELL}">'
        '<pre style="margin:0;background:none;font-family:monospace;'
        "white-space:pre-wrap;overflow-wrap:anywhere;"
        f'max-height:20em;overflow:auto">{escape(str(value).rstrip())}</pre></td></tr>'
        for label, value in rows
        if value is not None and value != ""
    )
    return (
        f'<div class="{_NO_MATHS}" style="border-left:4px solid {colour};padding-left:8px">'
        f'<b>{escape(title)}</b><table style="margin-left:0;table-layout:auto">{body}</table></div>'
    )


def progress_bar(done: float, text: str) -> str:
    return f'<progress value="{done:.3f}" style="width:16em"></progress> {escape(text)}'
