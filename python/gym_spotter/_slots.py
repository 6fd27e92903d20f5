"""The interface that runs a VectorEnv's environments, and its local form. ray.py has another."""

import abc
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from gymnasium import Space

from gym_spotter import _core, _values
from gym_spotter._batch import Transition
from gym_spotter._env import Env, for_core, start_choices
from gym_spotter._errors import ServiceError

# A slot, and the result of its call. A reset gives a transition with only an observation and info.
Outcome = tuple[int, Transition | Exception]


class Slots(Protocol):
    """Environments that each take one call at a time, in the background."""

    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        """The observation space and the action space of one environment."""

    def send(self, slot: int, action: Any, timeout: float | None) -> None: ...

    def send_reset(self, slot: int, choices: dict[str, Any]) -> None:
        """`choices` has `seed` and `options`, and may have a `benchmark`."""

    def set_foreground(self, wanted: bool) -> None:
        """If true, the next calls may all run inside `receive`, on its thread, which is faster."""

    def receive(self, count: int, seconds: float) -> Iterable[Outcome]:
        """Returns up to `count` outcomes. It may return early, and with none."""

    def cancel(self) -> tuple[list[Outcome], list[int]]:
        """Ends every outstanding call. Returns those that had finished, and the others' slots."""

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """Runs `call_attribute` on each environment."""

    def set_attribute(self, name: str, values: Sequence[Any]) -> None:
        """Gives each environment its own value."""

    def close(self) -> None: ...


def call_attribute(env: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    value = getattr(env, name)
    if name in ("observation", "reward"):
        return value[args[0]] if args else list(value)
    return value(*args, **kwargs) if callable(value) else value


def after_reset(observation: Any, info: dict[str, Any]) -> Transition:
    return observation, 0.0, False, False, info


class PoolCalls(abc.ABC):
    """The part of Slots that collects calls from the C++ pool, on this machine."""

    def __init__(self, pool: _core.Pool) -> None:
        self._pool = pool
        self._inbox: list[tuple[int, _core.StepResult | ServiceError]] = []

    def set_foreground(self, wanted: bool) -> None:
        self._pool.set_foreground(wanted)

    def receive(self, count: int, seconds: float) -> Iterable[Outcome]:
        if not self._inbox:
            self._pool.receive(count, seconds, self._inbox)
        return self._read_inbox()

    def cancel(self) -> tuple[list[Outcome], list[int]]:
        outcomes: list[Outcome] = []
        # Reading an outcome may send a further call, which must be cancelled too.
        self._pool.cancel(self._inbox)
        while self._inbox:
            outcomes += self._read_inbox()
            self._pool.cancel(self._inbox)
        undone = [slot for slot, result in outcomes if getattr(result, "cause", "") == "CANCELLED"]
        return [each for each in outcomes if each[0] not in undone], undone

    def close(self) -> None:
        self._pool.close()

    def _read_inbox(self) -> Iterator[Outcome]:
        # Outcomes are removed one at a time, so that interrupting a Python reward loses none.
        while self._inbox:
            slot, result = self._inbox[0]
            try:
                outcome = self._finish(slot, result)
            except Exception as error:
                # Raising here, as for a Python reward, would lose the other slots' outcomes.
                outcome = error
            del self._inbox[0]
            if outcome is not None:
                yield slot, outcome

    @abc.abstractmethod
    def _finish(
        self, slot: int, result: "_core.StepResult | ServiceError"
    ) -> Transition | Exception | None:
        """Returns the slot's outcome, or None if it has sent the slot a further call."""


class PoolSlots(PoolCalls):
    """Implements Slots with an Env on each service of a pool."""

    def __init__(self, options: dict[str, Any], size: int, spares: int) -> None:
        choices = for_core(options, options.get("cflags") or (), ())
        super().__init__(_core.Pool.make(options, choices, size, spares))
        self._envs = [Env(core, options, False) for core in self._pool.slots()]
        self._resetting = [False] * size

    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        return self._envs[0].observation_space, self._envs[0].action_space

    def send(self, slot: int, action: Any, timeout: float | None) -> None:
        [event] = _values.encode(self._envs[slot].action_space, (action,))
        self._pool.send(slot, event, timeout)
        self._resetting[slot] = False

    def send_reset(self, slot: int, choices: dict[str, Any]) -> None:
        self._pool.send_reset(slot, choices | start_choices(choices["seed"], choices["options"]))
        self._resetting[slot] = True

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        return [call_attribute(env, name, args, kwargs) for env in self._envs]

    def set_attribute(self, name: str, values: Sequence[Any]) -> None:
        for env, value in zip(self._envs, values, strict=True):
            setattr(env, name, value)

    def _finish(
        self, slot: int, result: "_core.StepResult | ServiceError"
    ) -> Transition | Exception:
        if isinstance(result, ServiceError):
            return result
        if self._resetting[slot]:
            return after_reset(self._envs[slot]._after_reset(result[0]), result[4])
        return self._envs[slot]._after_step(result)
