import math
import operator
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, iterate

from gym_spotter import _core, _html, _values
from gym_spotter._batch import Batch, Transition, batch_infos, batch_observations, batch_transitions
from gym_spotter._benchmark import Benchmark, BenchmarkLike, as_benchmark
from gym_spotter._datasets import as_benchmarks
from gym_spotter._env import CHOICES, truncation
from gym_spotter._errors import ServiceError, unknown_choice, usage_error
from gym_spotter._options import Options, check_count
from gym_spotter._slots import Outcome, Slots
from gym_spotter.spaces import NamedDiscrete

if TYPE_CHECKING:
    from typing_extensions import Self

# Under SAME_STEP, one step passes over at most this many benchmarks that are refused.
_MOST_SKIPPED = 64


class VectorOptions(Options, total=False):
    """The options of `make`, and the further ones that a vector takes."""

    benchmarks: BenchmarkLike | Iterable[BenchmarkLike]
    """Episodes take these benchmarks in turn. A directory stands for its files."""
    max_episode_steps: int | None
    autoreset_mode: AutoresetMode | str


@dataclass(slots=True)
class _Episode:
    """The state of one slot's episode."""

    # How many episodes the slot has started since the last seed.
    number: int = 0
    steps: int = 0
    observation: Any = None
    started: bool = False
    over: bool = False
    resetting: bool = False
    # Under SAME_STEP, an episode's last transition is held here while the next episode starts.
    final: Transition | None = None
    # Why the latest reset failed, if it did, and how many benchmarks the present step has tried.
    reset_error: ServiceError | None = None
    failed_resets: int = 0


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """Environments that run at once, each on a service of its own. `make_vec` returns one.

    A failure belongs to its slot: that episode is truncated, with its ServiceError in
    `info["error"]`. One thread at a time may use it.
    """

    def __init__(
        self, size: int, options: dict[str, Any], open_slots: Callable[[dict[str, Any]], Slots]
    ) -> None:
        options = dict(options)
        self._cflags = options.get("cflags") or ()
        limit = options.pop("max_episode_steps", None)
        self._limit = math.inf if limit is None else check_count("max_episode_steps", limit)
        self._mode = _autoreset_mode(options.pop("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._benchmarks: Sequence[Benchmark] = ()
        if (benchmarks := options.pop("benchmarks", None)) is not None:
            if options.get("benchmark") is not None:
                raise usage_error("give benchmark= or benchmarks=, and not both")
            self._benchmarks = as_benchmarks(benchmarks, self._cflags)
            options["benchmark"] = self._benchmarks[0]
        self.num_envs = size
        self.metadata = {"autoreset_mode": self._mode}
        self._slots = open_slots(options)
        self.single_observation_space, self.single_action_space = self._slots.spaces()
        self.observation_space = batch_space(self.single_observation_space, size)
        self.action_space = batch_space(self.single_action_space, size)
        self._episodes = [_Episode() for _ in range(size)]
        self._running: set[int] = set()
        # The results that have yet to be returned, by slot, in the order in which they finished.
        self._ready: dict[int, Transition | Exception] = {}

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Starts episodes, and drops whatever was sent and not received. A failure here raises.

        Environment i gets `seed + i`, or `seed[i]`. `options` may have a `benchmark`, and
        Gymnasium's `reset_mask`. Environments that the mask leaves out go on undisturbed. Any other
        options go to each service.
        """
        options = dict(options or {})
        seeds = _seeds(seed, self.num_envs)
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, np.bool_)))
        if mask.shape != (self.num_envs,) or mask.dtype != np.bool_:
            raise usage_error(f"reset_mask takes {self.num_envs} booleans")
        if not all(m or episode.started for m, episode in zip(mask, self._episodes, strict=True)):
            raise usage_error("the first reset() must be of every environment")
        choices = self._choices_in(options)
        self._check_open()
        super().reset(seed=seed if isinstance(seed, int) else None)
        slots = np.flatnonzero(mask).tolist()
        if mask.all():
            self._abandon()
        self._check_received(slots)
        self._slots.set_foreground(False)
        try:
            for slot in slots:
                if seed is not None:
                    self._episodes[slot].number = 0
                self._episodes[slot].failed_resets = 0
                self._send_reset(slot, seed=seeds[slot], **choices)
            while self._running.intersection(slots):
                self._await(len(self._ready) + 1, math.inf)
        except BaseException:
            self._abandon()
            raise
        infos: list[dict[str, Any]] = [{} for _ in self._episodes]
        for slot, result in [(slot, self._ready.pop(slot)) for slot in slots]:
            if isinstance(result, Exception):
                raise result
            if isinstance(error := result[4].get("error"), ServiceError):
                raise error
            infos[slot] = result[4]
        observations = [episode.observation for episode in self._episodes]
        return batch_observations(self.single_observation_space, observations), batch_infos(infos)

    def step(self, actions: Any, *, timeout: float | None = None) -> Batch:
        """Steps every environment. After an interrupt, those that had finished keep their step.

        `timeout` replaces `call_timeout` for each of these steps.
        """
        slots = range(self.num_envs)
        plan = self._check(slots, actions)
        try:
            self._slots.set_foreground(True)
            self._send(slots, plan, timeout)
            return self._finish_step()
        except BaseException:
            self._abandon()
            raise

    def send(
        self, actions: Any, env_id: Iterable[int] | None = None, *, timeout: float | None = None
    ) -> None:
        """Starts a step of each environment in `env_id`, or of all, and returns at once."""
        try:
            slots = range(self.num_envs) if env_id is None else list(map(operator.index, env_id))
            if len(set(slots).intersection(range(self.num_envs))) != len(slots):
                raise TypeError
        except TypeError:
            summary = f"env_id takes a list of different numbers from 0 to {self.num_envs - 1}"
            raise usage_error(summary) from None
        plan = self._check(slots, actions)
        self._slots.set_foreground(False)
        self._send(slots, plan, timeout)

    def recv(self, count: int = 1, timeout: float | None = None) -> Batch:
        """Returns the first `count` steps to finish, or fewer after `timeout` seconds.

        `info["env_id"]` gives the environment of each step. An interrupt loses no step.
        """
        self._check_open()
        outstanding = len(self._running) + len(self._ready)
        if not 1 <= count <= outstanding:
            raise usage_error(
                f"cannot receive {count} steps, with {outstanding} outstanding",
                "Each action that is sent gives one.",
            )
        self._await(count, math.inf if timeout is None else timeout)
        slots = list(self._ready)[:count]
        batch = self._take(slots)
        batch[4]["env_id"] = np.array(slots, np.int64)
        return batch

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Calls or reads an attribute of each `Env`. `call("observation", "Ir")` observes."""
        if name in ("reset", "step", "multistep", "astep", "apply", "close"):
            raise usage_error(f"call() cannot {name}, since the vector would not know of it")
        self._check_open()
        self._check_received(self._running)
        return tuple(self._slots.call(name, args, kwargs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Sets an attribute of each `Env`. A list or tuple gives each its own value."""
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise usage_error(f"set_attr() needs {self.num_envs} values, not {len(values)}")
        self._check_open()
        self._check_received(self._running)
        self._slots.set_attribute(name, values)

    def close_extras(self, **kwargs: Any) -> None:
        # Older versions of Gymnasium close a vector whose constructor has failed.
        if hasattr(self, "_slots"):
            self._slots.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError('a vector cannot be pickled or copied. call("state") saves its episodes.')

    def _repr_html_(self) -> str:
        rows = [
            ("action space", self.single_action_space),
            ("observation space", self.single_observation_space),
            ("steps", ", ".join(str(episode.steps) for episode in self._episodes)),
        ]
        return _html.card(f"{self.num_envs} environments{', closed' if self.closed else ''}", rows)

    def _choices_in(self, options: dict[str, Any]) -> dict[str, Any]:
        """Splits the options of a reset into a benchmark, and the options for the service."""
        benchmark = options.pop("benchmark", None)
        for key in options.keys() & CHOICES:
            raise unknown_choice("option of reset()", key, ["benchmark", "reset_mask"])
        chosen = None if benchmark is None else as_benchmark(benchmark, self._cflags)
        return {"benchmark": chosen, "options": options}

    def _split(self, actions: Any) -> list[Any]:
        if isinstance(self.single_action_space, gymnasium.spaces.Discrete):
            return actions.tolist() if hasattr(actions, "tolist") else list(actions)
        return list(iterate(self.action_space, actions))

    def _check_actions(self, actions: Sequence[Any]) -> None:
        space = self.single_action_space
        for action in actions:
            if not isinstance(space, gymnasium.spaces.Discrete) or space.start != 0:
                _values.encode(space, (action,))
            elif isinstance(action, str) and isinstance(space, NamedDiscrete):
                if f"no-op<{action}>" not in space.names:
                    space[action]
            elif not isinstance(action, int | np.integer) or not 0 <= action < int(space.n):
                hint = f"Choose an index from 0 to {space.n - 1}."
                raise usage_error(f"there is no action {action!r}", hint)

    def _check_open(self) -> None:
        if self.closed:
            raise _core.new_error("CLOSED", "these environments have been closed", "")

    def _check_received(self, slots: Iterable[int]) -> None:
        for slot in slots:
            if slot in self._running or slot in self._ready:
                raise usage_error(
                    f"the last step of environment {slot} has not been received",
                    "Call recv() first.",
                )

    def _check(self, slots: Sequence[int], actions: Any) -> list[Any]:
        """Returns an action for each slot. A mistake is found before any of them has stepped."""
        self._check_open()
        if self._running or self._ready:
            self._check_received(slots)
        try:
            plan = self._split(actions)
            if len(plan) != len(slots) or isinstance(actions, str):
                raise TypeError
        except (TypeError, KeyError):
            raise usage_error(f"{len(slots)} actions are needed, not {actions!r}") from None
        is_autoreset_disabled = self._mode is AutoresetMode.DISABLED
        for slot in slots:
            episode = self._episodes[slot]
            if not episode.started or (is_autoreset_disabled and episode.over):
                raise usage_error(f"environment {slot} is in no episode", "Call reset() first.")
        self._check_actions(plan)
        return plan

    def _send(self, slots: Sequence[int], actions: Sequence[Any], timeout: float | None) -> None:
        for slot, action in zip(slots, actions, strict=True):
            episode = self._episodes[slot]
            episode.failed_resets = 0
            if episode.over:
                if self._mode is AutoresetMode.SAME_STEP:
                    # The slot has no episode to act in, so this step must not pass for a real one.
                    episode.final = truncation(episode.observation, episode.reset_error)
                self._send_reset(slot)
            else:
                episode.resetting = False
                self._slots.send(slot, action, timeout)
                self._running.add(slot)

    def _send_reset(
        self,
        slot: int,
        benchmark: Benchmark | None = None,
        seed: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        episode = self._episodes[slot]
        if benchmark is None and self._benchmarks:
            turn = episode.number * self.num_envs + slot
            benchmark = self._benchmarks[turn % len(self._benchmarks)]
        episode.number += 1
        episode.resetting = True
        chosen = {} if benchmark is None else {"benchmark": benchmark}
        self._slots.send_reset(slot, {"seed": seed, "options": options or {}, **chosen})
        self._running.add(slot)

    def _finish_step(self) -> Batch:
        self._await(self.num_envs, math.inf)
        return self._take(range(self.num_envs))

    def _await(self, count: int, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        may_reset = self._mode is AutoresetMode.SAME_STEP
        while len(self._ready) < count:
            remaining = max(deadline - time.monotonic(), 0)
            progressed = False
            for outcome in self._slots.receive(count - len(self._ready), remaining):
                self._settle(outcome, may_reset)
                progressed = True
            if not remaining and not progressed:
                return

    def _settle(self, outcome: Outcome, may_reset: bool) -> None:
        slot, result = outcome
        episode = self._episodes[slot]
        if isinstance(result, ServiceError) and result.cause != "CLOSED":
            if episode.resetting:
                episode.reset_error = result
                episode.failed_resets += 1
            # The next action needs an episode, so a benchmark that is refused is passed over.
            has_more = episode.failed_resets < min(len(self._benchmarks), _MOST_SKIPPED)
            if may_reset and episode.final and result.cause == "REJECTED" and has_more:
                return self._send_reset(slot)
            result = truncation(episode.observation, result)
        elif isinstance(result, Exception):
            # A Python reward has failed after its action was taken, so the episode cannot go on.
            episode.over, episode.final = True, None
            self._running.discard(slot)
            self._ready[slot] = result
            return
        elif episode.resetting:
            episode.started, episode.steps = True, 0
            if episode.failed_resets:
                result[4]["error"] = episode.reset_error
            episode.reset_error = None
        else:
            episode.steps += 1
        episode.observation, reward, terminated, truncated, info = result
        truncated = truncated or episode.steps >= self._limit
        episode.over = terminated or truncated
        result = episode.observation, reward, terminated, truncated, info
        if final := episode.final:
            episode.final = None
            # Copy the error out of final_info, so that info["error"] works in every mode.
            if isinstance(error := final[4].get("error"), ServiceError):
                info = {"error": error, **info}
            info = {**info, "final_obs": final[0], "final_info": final[4]}
            result = episode.observation, final[1], final[2], final[3], info
        elif episode.over and may_reset and not episode.resetting:
            episode.final = result
            return self._send_reset(slot)
        # The slot counts as running until now, so that _abandon() sees an interrupt in this method.
        self._running.discard(slot)
        self._ready[slot] = result

    def _take(self, slots: Sequence[int]) -> Batch:
        transitions = []
        for slot in slots:
            result = self._ready[slot]
            if isinstance(result, Exception):
                del self._ready[slot]
                raise result
            transitions.append(result)
        for slot in slots:
            del self._ready[slot]
        return batch_transitions(self.single_observation_space, transitions)

    def _abandon(self) -> None:
        """Cancels the calls in flight, and drops the results that have not been returned."""
        finished, undone = self._slots.cancel()
        for outcome in finished:
            self._settle(outcome, may_reset=False)
        # A slot that was neither settled nor cancelled has lost its outcome to an interrupt. That
        # outcome may have ended the episode, so the slot must be reset.
        for slot in self._running.difference(undone):
            self._episodes[slot].over = True
        self._running.clear()
        self._ready.clear()
        for episode in self._episodes:
            episode.final = None


def _seeds(seed: Any, count: int) -> list[int | None]:
    if seed is None:
        return [None] * count
    try:
        seeds = (
            list(seed)
            if isinstance(seed, Iterable)
            else [operator.index(seed) + i for i in range(count)]
        )
        if len(seeds) == count and all(each is None or operator.index(each) >= 0 for each in seeds):
            return [None if each is None else int(each) for each in seeds]
    except TypeError:
        pass
    raise usage_error(f"seed takes a whole number from 0, or a list of {count}, not {seed!r}")


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        raise unknown_choice("autoreset_mode", mode, [m.value for m in AutoresetMode]) from None
