import json
import os
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal

from gym_spotter import _core, _html, _progress
from gym_spotter._benchmark import as_benchmark
from gym_spotter._errors import ServiceError, usage_error
from gym_spotter._options import ServiceOptions, resolve
from gym_spotter._placement import Placement, placement_from
from gym_spotter._progress import Listener, Progress

if TYPE_CHECKING:
    from typing_extensions import Unpack


class TuneOptions(ServiceOptions, total=False):
    """The options of a service, and the flags of `spotter tune`."""

    time: float
    steps: int
    seed: int
    jobs: int
    search: Literal["auto", "greedy", "random"]
    output: str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class TuneResult:
    """What a search found. It prints as `spotter tune` does."""

    benchmark: str
    placement: Placement
    metric: str
    baseline: float
    best: float
    confirmed: bool
    """Whether `baseline` and `best` were measured again."""
    action_space: str
    actions: list[str]
    steps: int
    """How many candidates were tried."""
    history: list[tuple[int, float]]
    """Each new best value, with the count of candidates by then. The first is the baseline."""
    crashes: int
    recoveries: int
    seed: int
    reproduce: str
    """A `spotter run` that takes the actions."""
    command: str = ""
    """The compiler's own command. Only gcc-v0 and llvm-v0 fill this field and the next two."""
    validation: str = ""
    code_size: dict[str, int] = field(default_factory=dict)
    noise: float | None = None
    """For a compiler's Runtime: the noise of the last timing, as a share of the time."""
    _text: str = ""
    _rows: "_core.Rows" = field(default=(), compare=False)

    def __repr__(self) -> str:
        return self._text.rstrip("\n")

    def _repr_html_(self) -> str:
        title = f"{self.metric}: {self.baseline:.10g} → {self.best:.10g}"
        return _html.card(title, self._rows or [("", self._text)])


class TuneInterrupted(KeyboardInterrupt):
    """The user stopped `tune`. `result` is the best that it had found."""

    __module__ = "gym_spotter"

    def __init__(self, result: TuneResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"the best so far is this exception's `result`:\n{self.result}"


def _result_from(document: str, text: str, rows: "_core.Rows") -> TuneResult:
    found = json.loads(document)
    found["placement"] = placement_from(found["placement"])
    found["history"] = [tuple(point) for point in found["history"]]
    known = {each.name for each in fields(TuneResult)}
    return TuneResult(
        _text=text, _rows=rows, **{name: found[name] for name in known & found.keys()}
    )


def search(options: dict[str, Any], listen: Listener) -> TuneResult:
    """Does the work of `tune`, given options that have been resolved."""
    if options.get("reward_space") and not (options.get("minimize") or options.get("maximize")):
        raise usage_error(
            "a search cannot use the reward_space that was registered",
            "Give minimize= or maximize=, and an observation.",
        )
    given = options.get("benchmark")
    benchmark = None if given is None else as_benchmark(given, options.get("cflags") or ())
    summary, failure = _core.tune(options, benchmark, lambda *now: listen(Progress(*now)))
    result = _result_from(*summary)
    if isinstance(failure, KeyboardInterrupt):
        raise TuneInterrupted(result)
    if isinstance(failure, ServiceError):
        failure.result = result
    if failure:
        raise failure
    listen(Progress(1, result.steps, result.baseline, result.best))
    return result


def tune(
    environment: str | None = None,
    *,
    progress: bool | Listener = True,
    **options: "Unpack[TuneOptions]",
) -> TuneResult:
    """Searches for the best actions, as `spotter tune` does.

    `progress` shows a bar in a notebook and a line on a terminal, or is a function to call with
    each `Progress`. An interrupt ends the search, and raises TuneInterrupted with the best so far.
    """
    resolved = resolve(environment, options, TuneOptions)
    with _progress.display(progress) as listen:
        return search(resolved, listen)
