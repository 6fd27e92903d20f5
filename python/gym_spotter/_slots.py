"""The interface that runs a VectorEnv's environments, and its local form. ray.py has another."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from gymnasium import Space

from gym_spotter import _core, _wire
from gym_spotter._benchmark import Benchmark
from gym_spotter._env import Env, Transition, for_core
from gym_spotter._errors import ServiceError

# A slot, and the result of its call. A reset gives a transition with only an observation.
Outcome = tuple[int, Transition | Exception]


class Slots(Protocol):
    """Environments that each take one call at a time, in the background."""

    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        """The observation space and the action space of one environment."""

    def send(self, slot: int, action: Any) -> None: ...

    def send_reset(self, slot: int, benchmark: Benchmark | None) -> None: ...

    def receive(self, count: int, seconds: float) -> Iterable[Outcome]:
        """Returns up to `count` outcomes. It may return early, and with none."""

    def cancel(self) -> list[Outcome]:
        """Ends every call that is outstanding, and returns those that had finished."""

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """Runs `call_attribute` on each environment."""

    def set_attribute(self, name: str, values: Sequence[Any]) -> None:
        """Gives each environment its own value."""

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
        self._envs = [Env(core, options, False) for core in self._pool.slots()]
        self._resetting = [False] * size
        self._inbox: list[tuple[int, _core.StepResult | ServiceError]] = []

    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        return self._envs[0].observation_space, self._envs[0].action_space

    def send(self, slot: int, action: Any) -> None:
        self._pool.send(slot, _wire.encode(self._envs[slot].action_space, (action,))[0])
        self._resetting[slot] = False

    def send_reset(self, slot: int, benchmark: Benchmark | None) -> None:
        self._pool.send_reset(slot, {} if benchmark is None else {"benchmark": benchmark})
        self._resetting[slot] = True

    def receive(self, count: int, seconds: float) -> Iterable[Outcome]:
        if not self._inbox:
            self._pool.receive(count, seconds, self._inbox)
        return self._read_inbox()

    def cancel(self) -> list[Outcome]:
        self._pool.cancel(self._inbox)
        return [each for each in self._read_inbox() if getattr(each[1], "cause", "") != "CANCELLED"]

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        return [call_attribute(env, name, args, kwargs) for env in self._envs]

    def set_attribute(self, name: str, values: Sequence[Any]) -> None:
        for env, value in zip(self._envs, values, strict=True):
            setattr(env, name, value)

    def close(self) -> None:
        self._pool.close()

    def _read_inbox(self) -> Iterator[Outcome]:
        # Outcomes are removed one at a time, so that interrupting a Python reward loses none.
        while self._inbox:
            slot, result = self._inbox[0]
            outcome = slot, self._finish(slot, result)
            del self._inbox[0]
            yield outcome

    def _finish(
        self, slot: int, result: "_core.StepResult | ServiceError"
    ) -> Transition | Exception:
        if isinstance(result, ServiceError):
            return result
        env = self._envs[slot]
        try:
            if self._resetting[slot]:
                return after_reset(env._after_reset(result[0]))
            return env._after_step(result)
        except Exception as error:
            # A Python reward has failed. Raising here would lose the other slots' outcomes.
            return error
