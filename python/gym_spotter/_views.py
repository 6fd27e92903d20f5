"""`env.observation[...]` and `env.reward[...]`, and rewards that are written in Python."""

import abc
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gymnasium import Space

from gym_spotter import _core, _values, _wire
from gym_spotter._benchmark import Benchmark
from gym_spotter._errors import unknown_choice, usage_error


class ObservationView:
    """`view[name]` computes any of the service's observations. Iterating gives their names."""

    def __init__(self, core: _core.Environment) -> None:
        self._core = core
        self._declare({})

    @property
    def spaces(self) -> Mapping[str, Space[Any]]:
        return {name: self._space_of(name) for name in self._declared}

    def __getitem__(self, name: str) -> Any:
        return self._from_wire(str(name), self._core.observe(str(name)))

    def __iter__(self) -> Iterator[str]:
        return iter(self._declared)

    def __repr__(self) -> str:
        return f"ObservationView({', '.join(map(repr, self))})"

    def _declare(self, declared: Mapping[str, _wire.Message]) -> None:
        self._declared = declared
        self._conversions: dict[str, _values.Conversion] = {}

    def _from_wire(self, name: str, value: Any) -> Any:
        if name not in self._conversions:
            self._conversions[name] = _values.from_wire(self._space_of(name))
        return self._conversions[name](value)

    def _space_of(self, name: str) -> Space[Any]:
        return _wire.to_space(self._declared[name].get("space", {}))


class Reward(abc.ABC):
    """A reward of your own, with CompilerGym's methods. Each environment gets a deep copy."""

    def __init__(self, name: str, observation_spaces: Sequence[str] = ()) -> None:
        self.name = name
        self.observation_spaces = observation_spaces

    def reset(self, benchmark: Benchmark, observation_view: ObservationView) -> None:  # noqa: B027
        """Called as each episode starts."""

    @abc.abstractmethod
    def update(
        self, actions: Sequence[Any], observations: list[Any], observation_view: ObservationView
    ) -> float:
        """Returns the reward for `actions`, which in a discrete space are indices.

        `observations` has a value for each name in `observation_spaces`.
        """


class RewardView:
    """`view[name]` is what that reward has gained since it was last read, here or by a step."""

    def __init__(self, core: _core.Environment, observation: ObservationView) -> None:
        self._core = core
        self._observation = observation
        self._custom: dict[str, Reward] = {}
        # The rewards whose reset() has not succeeded in this episode. They still hold older state.
        self._stale: set[str] = set()
        self._in_episode = False

    @property
    def spaces(self) -> Mapping[str, Reward | str]:
        """Maps each name to a Reward of your own, or to the observation whose change it is."""
        return {**self._core.rewards(), **self._custom}

    def add_space(self, reward: Reward) -> None:
        """Adds `reward`, uncopied, to count from now. `reset(reward_space=name)` selects it."""
        if not isinstance(reward, Reward):
            raise usage_error(f"{reward!r} is not a Reward")
        if reward.name in self._core.rewards():
            raise usage_error(f"the service has a reward {reward.name!r} already")
        for name in set(reward.observation_spaces).difference(self._observation):
            raise unknown_choice("observation", name, list(self._observation))
        if self._in_episode:
            self._start(reward)
        self._custom[reward.name] = reward

    def __getitem__(self, name: str) -> float:
        if name in self._custom and self._in_episode:
            return self._update(name, ())
        if name not in self:
            raise unknown_choice("reward", name, list(self))
        return self._core.reward(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.spaces)

    def __repr__(self) -> str:
        return f"RewardView({', '.join(map(repr, self))})"

    def _start_episode(self) -> None:
        self._in_episode, self._stale = True, set(self._custom)
        for reward in self._custom.values():
            self._start(reward)

    def _start(self, reward: Reward) -> None:
        reward.reset(Benchmark(*self._core.benchmark()), self._observation)
        self._stale.discard(reward.name)

    def _update(self, name: str, actions: Sequence[Any]) -> float:
        if name in self._stale:
            raise usage_error(
                f"the last reset() failed to start the reward {name!r}", "Call reset()."
            )
        reward = self._custom[name]
        observations = [self._observation[each] for each in reward.observation_spaces]
        return float(reward.update(actions, observations, self._observation))
