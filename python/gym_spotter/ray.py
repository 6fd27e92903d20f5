"""`make_vec` and `tune` over Ray's actors. They need the extra, `gym-spotter[ray]`.

Each actor asks Ray for its services' `cpus` (1) and `gpus` (0, or 1 with `device="cuda"`). As in
Ray, either may be a fraction or zero. Benchmarks travel with the work, headers included. Every
machine needs this package and the compilers.
"""

import contextlib
import math
import numbers
import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gymnasium import Space

try:
    import ray
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f'{error}. Run: pip install "ray>=2.40"', name="ray") from None

from gym_spotter import _core, _progress
from gym_spotter._actors import Actor, Journal, wait
from gym_spotter._benchmark import Benchmark, as_benchmark
from gym_spotter._datasets import Dataset, as_benchmarks
from gym_spotter._errors import usage_error
from gym_spotter._log import logger
from gym_spotter._options import check_count, resolve
from gym_spotter._progress import Listener, Progress
from gym_spotter._slots import Outcome
from gym_spotter._tune import TuneInterrupted, TuneOptions, TuneResult
from gym_spotter._vector import VectorEnv, VectorOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["make_vec", "tune"]

# How long a call may take to finish by itself, before its actor is killed to cancel it.
_GRACE_SECONDS = 0.2


def _resolve(environment: str | None, given: Mapping[str, Any], known: type) -> dict[str, Any]:
    options = resolve(environment, given, known)
    # The driver's current directory may not exist on the actor's machine.
    if "command" in given and "directory" not in given:
        options.pop("directory", None)
    wants_cuda = options.get("device") == "cuda"
    options["cpus"] = _check_share("cpus", options.get("cpus", 1))
    options["gpus"] = _check_share("gpus", options.get("gpus", int(wants_cuda)))
    if options["gpus"] > 1 and not options["gpus"].is_integer():
        raise usage_error(f"Ray takes a fraction of one GPU or whole GPUs, not {options['gpus']}")
    if options["gpus"] == 0:
        if wants_cuda:
            raise usage_error('gpus=0 contradicts device="cuda"')
        # Ray need not hide the GPUs from an actor that has asked for none.
        options["device"] = "cpu"
    return options


def _check_share(name: str, value: object) -> float:
    # Ray counts in steps of 0.0001.
    if not isinstance(value, numbers.Real) or not (value == 0 or 1e-4 <= float(value) < 1 << 31):
        raise usage_error(f"{name} takes 0, or a number from 0.0001, not {value!r}")
    return float(value)


def _pack(options: dict[str, Any]) -> dict[str, Any]:
    """Returns the options to send to an actor."""
    # A service runs whole threads and sees whole GPUs, whatever share of them Ray has booked.
    packed = options | {name: max(int(options[name]), 1) for name in ("cpus", "gpus")}
    # Ray has reserved the CPUs, and may count more of them than Spotter would.
    if not packed.get("pin"):
        threads = {"OMP_NUM_THREADS": str(packed.pop("cpus"))}
        packed["variables"] = {**(packed.get("variables") or {}), **threads}
    # An actor finds the id on its own machine, where it also searches the driver's directories.
    if "id" in packed and (path := os.environ.get("SPOTTER_PATH")):
        packed["variables"] = {"SPOTTER_PATH": path, **(packed.get("variables") or {})}
    if packed.get("benchmark") is not None:
        benchmark = as_benchmark(packed["benchmark"], packed.get("cflags") or ())
        packed["benchmark"] = benchmark.with_headers()
    return packed


def _new_actors(count: int, options: dict[str, Any], schedule_timeout: float) -> list[Actor]:
    jobs = options.get("jobs", 1)
    cpus, gpus = options["cpus"] * jobs, round(options["gpus"] * jobs, 4)
    # Ray does not split a request for more than one GPU.
    gpus = math.ceil(gpus) if gpus > 1 else gpus
    return [Actor(cpus, gpus, schedule_timeout) for _ in range(count)]


class _ActorSlots:
    """Implements Slots with one actor for each environment."""

    def __init__(
        self,
        options: dict[str, Any],
        size: int,
        schedule_timeout: float,
        packed: frozenset[Benchmark],
    ) -> None:
        # The benchmarks that already carry their headers, so a reset need not list them again.
        self._packed = packed
        self._owner = os.getpid()
        self._actors = _new_actors(size, options, schedule_timeout)
        try:
            started = self._call_each([("start", _pack(options))] * size)
            self._spaces: tuple[Space[Any], Space[Any]] = started[0][0]
            for actor, (_, host) in zip(self._actors, started, strict=True):
                started[0][1].check_matches(host)
                actor.host = host
        except BaseException:
            self.close()
            raise

    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        return self._spaces

    def send(self, slot: int, action: Any, timeout: float | None) -> None:
        self._actors[slot].submit("step", action, timeout)

    def send_reset(self, slot: int, choices: dict[str, Any]) -> None:
        if (benchmark := choices.get("benchmark")) and benchmark not in self._packed:
            choices = choices | {"benchmark": benchmark.with_headers()}
        self._actors[slot].submit("reset", choices)

    def set_foreground(self, wanted: bool) -> None:
        """Actors always run in the background."""

    def receive(self, count: int, seconds: float) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for slot, result in wait(self._actors, count, seconds):
            actor = self._actors[slot]
            if isinstance(result, Exception):
                outcomes.append((slot, result))
                continue
            if actor.call[0] == "step":
                actor.journal.steps.append(actor.call[1:])
                actor.journal.fingerprints = result[1]
            else:
                actor.journal = Journal(result[1])
            outcomes.append((slot, result[0]))
        return outcomes

    def cancel(self) -> tuple[list[Outcome], list[int]]:
        finished = self.receive(len(self._actors), _GRACE_SECONDS)
        undone = [slot for slot, actor in enumerate(self._actors) if actor.reply is not None]
        for slot in undone:
            self._actors[slot].kill()
        return finished, undone

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        return self._call_each([("call", name, args, kwargs)] * len(self._actors))

    def set_attribute(self, name: str, values: Sequence[Any]) -> None:
        self._call_each([("set_attribute", name, value) for value in values])

    def close(self) -> None:
        if os.getpid() != self._owner or not ray.is_initialized():
            return
        # Ray's kill takes effect later, so each actor first stops its own service.
        closing = [actor.handle.close.remote() for actor in self._actors if actor.is_placed]
        if closing:
            ray.wait(closing, num_returns=len(closing), timeout=5)
        for actor in self._actors:
            actor.kill()

    def _call_each(self, calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        results: dict[int, Any] = {}
        try:
            for actor, call in zip(self._actors, calls, strict=True):
                actor.submit(*call)
            while len(results) < len(self._actors):
                results.update(self.receive(len(self._actors), math.inf))
        finally:
            self.cancel()
        for result in results.values():
            if isinstance(result, Exception):
                raise result
        return [results[slot] for slot in sorted(results)]


def make_vec(
    environment: str | None = None,
    num_envs: int = 1,
    *,
    schedule_timeout: float = 120,
    **options: "Unpack[VectorOptions]",
) -> VectorEnv:
    """Works as `gym_spotter.make_vec` does, with an actor for each environment.

    A lost actor's episode is replayed in a new one. If Ray finds no room for an actor within
    `schedule_timeout` seconds, the error is NO_CAPACITY.
    """
    size = check_count("num_envs", num_envs)
    resolved = _resolve(environment, options, VectorOptions)
    packed: frozenset[Benchmark] = frozenset()
    if resolved.get("benchmarks") is not None:
        benchmarks = as_benchmarks(resolved["benchmarks"], resolved.get("cflags") or ())
        # Each node reads a dataset's programs from its own copy.
        if not isinstance(benchmarks, Dataset):
            benchmarks = [benchmark.with_headers() for benchmark in benchmarks]
            packed = frozenset(benchmarks)
        resolved["benchmarks"] = benchmarks
    return VectorEnv(size, resolved, lambda each: _ActorSlots(each, size, schedule_timeout, packed))


def _gain(found: Progress | TuneResult) -> float:
    """No result is worse than its baseline, so the distance from it is the gain for either goal."""
    return abs(found.best - found.baseline)


def _report(actors: list[Actor], latest: dict[int, Progress], listen: Listener) -> None:
    for index, actor in enumerate(actors):
        with contextlib.suppress(ray.exceptions.RayError):
            if actor.reply is not None and (
                now := ray.get(actor.handle.progress.remote(), timeout=_GRACE_SECONDS)
            ):
                latest[index] = now
    if news := list(latest.values()):
        done = sum(each.done for each in news) / len(actors)
        listen(max(news, key=_gain)._replace(done=done, steps=sum(each.steps for each in news)))


def _search(actors: list[Actor], listen: Listener) -> tuple[list[Any], bool]:
    """Returns each actor's result or exception, and whether the user interrupted them."""
    results: list[Any] = []
    latest: dict[int, Progress] = {}
    interrupted = False
    while any(actor.reply is not None for actor in actors):
        try:
            for index, result in wait(actors, len(actors), math.inf):
                results.append(result)
                # Another actor may be waiting for this one's CPUs.
                actors[index].kill()
            _report(actors, latest, listen)
        except KeyboardInterrupt:
            if interrupted or not latest:
                raise
            interrupted = True
            for index, actor in enumerate(actors):
                if index not in latest:
                    actor.kill()
                elif actor.reply is not None:
                    actor.handle.stop.remote()
    return results, interrupted


def tune(
    environment: str | None = None,
    *,
    actors: int = 1,
    schedule_timeout: float = 120,
    progress: bool | Listener = True,
    **options: "Unpack[TuneOptions]",
) -> TuneResult:
    """Runs `gym_spotter.tune` in each actor, with a seed of its own, and returns the best result.

    `time`, `steps` and `jobs` (default 1) apply to each actor. A lost actor's search starts again.
    """
    resolved = _resolve(environment, options, TuneOptions)
    resolved["jobs"] = check_count("jobs", resolved.get("jobs", 1))
    seed = check_count("seed", resolved.get("seed", secrets.randbits(30)), least=0)
    output = Path(resolved["output"]) if resolved.get("output") else None
    packed = _pack(resolved)
    if output:
        _core.check_output(output, packed.get("benchmark"))
    team = _new_actors(check_count("actors", actors), resolved, schedule_timeout)
    try:
        for index, actor in enumerate(team):
            actor.submit("tune", packed | {"seed": seed + index})
        with _progress.display(progress) as listen:
            results, interrupted = _search(team, listen)
    finally:
        for actor in team:
            actor.kill()
    finished: list[tuple[TuneResult, bytes | None]] = [r for r in results if isinstance(r, tuple)]
    if not finished:
        raise results[0]
    for failure in results:
        if isinstance(failure, Exception):
            logger.warning("one actor's search failed: %s", failure)
    best, product = max(finished, key=lambda each: _gain(each[0]))
    if output and product is not None:
        output.write_bytes(product)
    if interrupted:
        raise TuneInterrupted(best)
    return best
