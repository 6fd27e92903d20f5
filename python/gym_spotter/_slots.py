"""Where a VectorEnv's environments run. ray.py has the other place."""

import copy
from collections.abc import Sequence
from typing import Any, Protocol

from gymnasium import Space

from gym_spotter import _core, _wire
from gym_spotter._benchmark import Benchmark
from gym_spotter._env import Env, Transition, for_core
from gym_spotter._errors import ServiceError

# A slot, and what its call came to. A reset gives a transition with only an observation.
Outcome = tuple[int, Transition | Exception]


class Slots(Protocol):
    """Environments that each take one call at a time, in the background."""

    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        """That of one's observations, and that of its actions."""

    def send(self, slot: int, action: Any) -> None: ...

    def send_reset(self, slot: int, benchmark: Benchmark | None) -> None: ...

    def receive(self, count: int, seconds: float) -> list[Outcome]:
        """Up to `count` outcomes. It may return early, and with none."""

    def cancel(self) -> list[Outcome]:
        """Ends every call that is outstanding, and returns those that had finished."""

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """`call_attribute` on each."""

    def close(self) -> None: ...


def call_attribute(env: Env, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    value = getattr(env, name)
    if name in ("observation", "reward"):
        return value[args[0]] if args else list(value)
    return value(*args, **kwargs) if callable(value) else value


def after_reset(observation: Any) -> Transition:
    return observation, 0.0, False, False, {}


class PoolSlots:
    """The C++ pool, on this machine."""

    def __init__(self, options: dict[str, Any], size: int, spares: int) -> None:
        choices = for_core(options, options.get("cflags") or (), ())
        self._pool = _core.Pool.make(options, choices, size, spares)
        self._envs = [Env(core, copy.deepcopy(options), False) for core in self._pool.slots()]
        # By slot: the actions that it was sent, or None for a reset.
        self._sent: list[tuple[Any] | None] = [None] * size
        self._inbox: list[tuple[int, _core.StepResult | ServiceError]] = []

    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        return self._envs[0].observation_space, self._envs[0].action_space

    def send(self, slot: int, action: Any) -> None:
        self._pool.send(slot, _wire.encode(self._envs[slot].action_space, (action,))[0])
        self._sent[slot] = (action,)

    def send_reset(self, slot: int, benchmark: Benchmark | None) -> None:
        self._pool.send_reset(slot, {} if benchmark is None else {"benchmark": benchmark})
        self._sent[slot] = None

    def receive(self, count: int, seconds: float) -> list[Outcome]:
        if not self._inbox:
            self._pool.receive(count, seconds, self._inbox)
        return self._read_inbox()

    def cancel(self) -> list[Outcome]:
        self._pool.cancel(self._inbox)
        return [each for each in self._read_inbox() if getattr(each[1], "cause", "") != "CANCELLED"]

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        return [call_attribute(env, name, args, kwargs) for env in self._envs]

    def close(self) -> None:
        self._pool.close()

    def _read_inbox(self) -> list[Outcome]:
        inbox, self._inbox = self._inbox, []
        return [(slot, self._finish(slot, result)) for slot, result in inbox]

    def _finish(
        self, slot: int, result: "_core.StepResult | ServiceError"
    ) -> Transition | Exception:
        if isinstance(result, ServiceError):
            return result
        env, actions = self._envs[slot], self._sent[slot]
        try:
            if actions is None:
                return after_reset(env._after_reset(result[0]))
            return env._after_step(actions, result)
        except Exception as error:
            # A reward in Python has failed, and the other slots' outcomes must not go with it.
            return error
