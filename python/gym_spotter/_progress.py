"""Shows how far a search has got: as a bar in a notebook, or a line on a terminal."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gym_spotter import _html

_SECONDS_BETWEEN_UPDATES = 0.2


class Progress(NamedTuple):
    done: float
    """The fraction of the search that has finished, from 0 to 1."""
    steps: int
    baseline: float
    best: float

    def __str__(self) -> str:
        return f"{self.steps} candidates, baseline {self.baseline:.6g}, best so far {self.best:.6g}"


Listener = Callable[[Progress], object]


def _throttle(show: Listener) -> Listener:
    due = 0.0

    def listen(progress: Progress) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_UPDATES
            show(progress)

    return listen


@contextlib.contextmanager
def display(wanted: bool | Listener) -> Iterator[Listener]:
    # A notebook has always imported IPython already.
    ipython = sys.modules.get("IPython")
    if callable(wanted):
        yield wanted
    elif wanted and ipython and hasattr(ipython.get_ipython(), "kernel"):
        handle = ipython.display.display({"text/plain": ""}, raw=True, display_id=True)

        def draw(progress: Progress) -> None:
            bar = _html.progress_bar(min(progress.done, 1), str(progress))
            handle.update({"text/html": bar, "text/plain": str(progress)}, raw=True)

        throttled = _throttle(draw)
        yield lambda progress: (draw if progress.done >= 1 else throttled)(progress)
    elif wanted and sys.stderr and sys.stderr.isatty():
        try:
            yield _throttle(lambda now: sys.stderr.write(f"\r\x1b[K{now.done:4.0%}  {now}"))
        finally:
            sys.stderr.write("\r\x1b[K")
    else:
        yield lambda progress: None
