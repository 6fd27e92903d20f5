"""Turns a crash report into a bug report for LLVM or GCC."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from gym_spotter import _core, _html, _progress
from gym_spotter._errors import ServiceError, usage_error


@dataclass(frozen=True, repr=False)
class ReduceResult:
    """What `reduce` wrote. It prints as `spotter reduce` does."""

    script: Path
    input: Path
    report: Path
    command: list[str]
    """The command that the script runs, without the input."""
    original_lines: int
    lines: int
    checked: bool
    """Whether the script was run, and failed as the crash report says."""
    notes: list[str]
    """Why the result is not as small as it could be, such as a missing tool."""
    _text: str = ""
    _rows: "_core.Rows" = field(default=(), compare=False)

    def __repr__(self) -> str:
        return self._text.rstrip("\n")

    def _repr_html_(self) -> str:
        return _html.card("A bug report", self._rows)


def reduce(
    report: ServiceError | str | os.PathLike[str] = "",
    *,
    output: str | os.PathLike[str],
    time: float = 300,
    trust: bool = False,
    progress: bool | Callable[[str], object] = True,
) -> ReduceResult:
    """Writes repro.sh, its reduced input and report.md into `output`, as `spotter reduce` does.

    `report` is an error that has a report, an id, a path, or "" for the newest. `time` is in
    seconds. `progress` shows a line, or is a function to call with each line. An interrupt is
    raised once the best result so far has been written.
    """
    if isinstance(report, ServiceError):
        if not report.report:
            raise usage_error(f"this error has no crash report: {report.summary}")
        report = report.report
    if not isinstance(time, int | float) or not time > 0:
        raise usage_error(f"time takes a number of seconds above zero, not {time!r}")
    with _progress.status_line(progress is True) as show:
        document, text, rows = _core.reduce(
            os.fspath(report),
            os.fspath(output),
            time,
            bool(trust),
            progress if callable(progress) else lambda line: show(line, _html.escape(line)),
        )
        show("", "")
    found = json.loads(document)
    for name in ("script", "input", "report"):
        # JSON cannot hold a directory's name unless that name is UTF-8.
        found[name] = Path(output, Path(found[name]).name)
    return ReduceResult(**found, _text=text, _rows=rows)
