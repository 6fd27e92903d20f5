"""Wrappers that Gymnasium lacks. For the rest use its own, such as TimeLimit."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from gym_spotter._benchmark import BenchmarkLike, CompilerFlags
from gym_spotter._datasets import as_benchmarks
from gym_spotter._env import Env, fork, refuse_assignment
from gym_spotter._errors import unknown_choice, usage_error
from gym_spotter._state import State
from gym_spotter._values import as_list
from gym_spotter.spaces import NamedDiscrete

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["CycleOverBenchmarks", "RestrictActions"]

_Transition = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]

# The attributes that are read straight from the unwrapped Env. None of them takes an action or
# starts an episode, so skipping the wrappers in between is safe.
_FORWARDED = {
    "actions",
    "benchmark",
    "episode_reward",
    "observation",
    "pid",
    "placement",
    "recoveries",
    "reward",
    "reward_space",
    "send_param",
    "send_params",
    "state",
    "validate",
}


class _Wrapper(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    def __getattr__(self, name: str) -> Any:
        if name not in _FORWARDED:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.unwrapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        refuse_assignment(self, name, value)
        super().__setattr__(name, value)

    def apply(self, state: State) -> tuple[Any, dict[str, Any]]:
        """Calls `Env.apply`. The state may have actions that this wrapper does not offer."""
        return self._below("apply").apply(state)

    async def astep(self, action: Any) -> _Transition:
        return await self._below("astep").astep(self._inner_action(action))

    def fork(self) -> "Self":
        """Returns a copy in the same episode, with every wrapper's state."""
        return fork(self)

    def multistep(self, actions: Iterable[Any]) -> _Transition:
        """If the wrapper below lacks `multistep`, steps one by one until the episode ends."""
        inner = [self._inner_action(action) for action in as_list(actions)]
        if not inner or hasattr(self.env, "multistep"):
            batch: Any = self.env if inner else self.unwrapped
            return batch.multistep(inner)  # type: ignore[no-any-return]
        total, no_effect = 0.0, True
        for action in inner:
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            no_effect = no_effect and info.get("action_had_no_effect", False)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info | {"action_had_no_effect": no_effect}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None, **choices: Any
    ) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(seed=seed, options={**(options or {}), **choices})

    def step(self, action: Any) -> _Transition:
        return self.env.step(self._inner_action(action))

    def _below(self, method: str) -> "Env | _Wrapper":
        """Returns the wrapped environment. Raises if it is a foreign wrapper, without `method`."""
        if isinstance(self.env, Env | _Wrapper):
            return self.env
        raise usage_error(
            f"{method}() cannot pass through {type(self.env).__name__}",
            f"env.unwrapped.{method}() goes around every wrapper.",
        )

    def _inner_action(self, action: Any) -> Any:
        return action


class CycleOverBenchmarks(_Wrapper):
    """Each reset takes the next benchmark, or with `shuffle`, one at random.

    A directory stands for its files. A reset that names a benchmark takes that one, and a reset
    with a seed starts from the first. A fork goes on from where its parent stood.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        benchmarks: BenchmarkLike | Iterable[BenchmarkLike],
        shuffle: bool = False,
        cflags: CompilerFlags = (),
    ) -> None:
        self.benchmarks = as_benchmarks(benchmarks, cflags or getattr(env.unwrapped, "_cflags", ()))
        RecordConstructorArgs.__init__(self, benchmarks=self.benchmarks, shuffle=shuffle)
        super().__init__(env)
        self._shuffle = shuffle
        self._next = 0
        self._random = np.random.default_rng()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None, **choices: Any
    ) -> tuple[Any, dict[str, Any]]:
        options = {**(options or {}), **choices}
        if seed is not None:
            self._next, self._random = 0, np.random.default_rng(seed)
        if options.get("benchmark") is None:
            count = len(self.benchmarks)
            index = int(self._random.integers(count)) if self._shuffle else self._next
            # Advance before the reset, so that a benchmark which fails is not tried again next.
            self._next = (self._next + 1) % count
            options["benchmark"] = self.benchmarks[index]
        return self.env.reset(seed=seed, options=options)


class RestrictActions(_Wrapper):
    """Offers only the named actions, numbered from 0 in the order given."""

    def __init__(self, env: gymnasium.Env[Any, Any], actions: Iterable[str]) -> None:
        super().__init__(env)
        space = env.action_space
        if not isinstance(space, NamedDiscrete):
            raise usage_error(f"the actions of {space} have no names")
        names = [] if isinstance(actions, str) else [space.names[space[name]] for name in actions]
        if not names:
            raise usage_error(f"RestrictActions takes a list of names, not {actions!r}")
        RecordConstructorArgs.__init__(self, actions=names)
        self._offered = self.action_space = NamedDiscrete(names)
        self._offered._aliases = space._aliases

    def _inner_action(self, action: Any) -> int:
        index = self._offered[action] if isinstance(action, str) else action
        if index not in self._offered:
            raise unknown_choice("action", action, self._offered.names)
        # By name, since the space below can change.
        space: Any = self.env.action_space
        return int(space[self._offered.names[index]])
