"""Builds the views that notebooks show. Every piece of text is escaped here, and nowhere else."""

import html
import re
from collections.abc import Iterable
from typing import Literal

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CELL = "text-align:left;vertical-align:top;padding:2px 8px"
# Jupyter looks for mathematics between dollar signs, except under these classes.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"
# Styles are inline, because notebooks drop <style> from untrusted output. Text takes the theme's
# colour, and the grey is translucent, so that both suit a light theme and a dark one.
_PROSE = "white-space:pre-wrap;word-break:normal;overflow-wrap:normal;overflow:auto"
_BOX = (
    "margin:0;padding:4px 8px;background:rgba(128,128,128,0.15);color:inherit;"
    "font-family:monospace;white-space:pre;overflow:auto"
)
# A folded text shows this many lines. A text folds only if that hides at least as many.
_SHOWN_LINES = 8

BLUE = "#1a73e8"
RED = "#d93025"


def escape(text: object) -> str:
    return html.escape(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text)))


def _words(text: object) -> str:
    """Escapes text, and stops browsers from breaking a word such as llvm-v0 at its punctuation."""

    def keep_whole(word: re.Match[str]) -> str:
        if word[0].rstrip(".,:").isalnum():
            return word[0]
        return f'<span style="white-space:nowrap">{word[0]}</span>'

    return re.sub(r"\S+", keep_whole, escape(text).rstrip())


def _box(lines: list[str], max_height: str = "none") -> str:
    text = escape("\n".join(lines))
    # An HTML parser drops the first newline in a <pre>, which must not be one of the text's own.
    return f'<pre style="{_BOX};max-height:{max_height}">\n{text}</pre>'


def _fold(lines: list[str], which: str) -> str:
    return (
        f'<details><summary style="display:list-item;cursor:pointer">{len(lines)} {which} lines'
        f"</summary>{_box(lines, max_height='24em')}</details>"
    )


def paragraph(label: str, text: str) -> str:
    """Returns a label and text that wraps between words, or nothing if there is no text."""
    if not text:
        return ""
    return (
        f'<div style="margin-top:8px;max-height:20em;{_PROSE}">'
        f"<b>{escape(label)}:</b> {_words(text)}</div>"
    )


def listing(label: str, text: str, *, show: Literal["first", "last"] = "last") -> str:
    """Returns a label over a box of lines that never wrap, or nothing if there is no text.

    A long text is folded, apart from the lines at the end that `show` names.
    """
    if not text.strip():
        return ""
    lines = text.rstrip().split("\n")
    if len(lines) < 2 * _SHOWN_LINES:
        body = _box(lines)
    elif show == "first":
        body = _box(lines[:_SHOWN_LINES]) + _fold(lines[_SHOWN_LINES:], "more")
    else:
        body = _fold(lines[:-_SHOWN_LINES], "earlier") + _box(lines[-_SHOWN_LINES:])
    return f'<div style="margin-top:8px;{_PROSE}"><b>{_words(label)}:</b></div>{body}'


def frame(title: str, parts: Iterable[str], colour: str) -> str:
    """Returns a title over `parts`, which are HTML from this module."""
    return (
        f'<div class="{_NO_MATHS}" style="border-left:4px solid {colour};padding-left:8px;'
        'scrollbar-color:gray transparent">'
        f'<div style="{_PROSE}"><b>{_words(title)}</b></div>{"".join(parts)}</div>'
    )


def card(title: str, rows: Iterable[tuple[str, object]]) -> str:
    """Returns a title over a table. Rows with no value are left out."""
    # With max-width:0, a word that is too long scrolls in its cell, and cannot widen the table.
    body = "".join(
        f'<tr><th style="{_CELL};white-space:nowrap">{escape(label)}</th>'
        f'<td style="{_CELL};width:100%;max-width:0">'
        f'<div style="font-family:monospace;max-height:20em;{_PROSE}">{_words(value)}</div>'
        "</td></tr>"
        for label, value in rows
        if value is not None and value != ""
    )
    return frame(title, [f'<table style="width:100%;table-layout:auto">{body}</table>'], BLUE)


def progress_bar(done: float, text: str) -> str:
    return f'<progress value="{done:.3f}" style="width:16em"></progress> {escape(text)}'
