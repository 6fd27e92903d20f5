"""A vector of isolated Gymnasium environments."""

import functools
import math
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import iterate

from gym_spotter import _core
from gym_spotter._batch import Batch, Transition
from gym_spotter._errors import ServiceError
from gym_spotter._isolate import IsolatedEnv, Plan, Recipe
from gym_spotter._log import logger
from gym_spotter._result import PlainBatches
from gym_spotter._slots import PoolCalls, call_attribute
from gym_spotter._vector import VectorEnv
from gym_spotter._window import Call, step_action

# An IsolatedEnv has these attributes itself, so call() does not look for them in the simulator.
_LOCAL_ATTRIBUTES = ("pid", "placement", "recoveries", "render")


@functools.lru_cache(maxsize=1024)
def _discrete_action(index: int) -> _core.Event:
    return step_action(np.int64(index))


class _IsolatedSlots(PoolCalls):
    """Implements Slots with an IsolatedEnv on each service of a pool."""

    def __init__(self, plan: Plan, size: int, spares: int) -> None:
        super().__init__(_core.Pool.make(plan.options, plan.choices, size, spares))
        self._timeout = plan.timeout
        # The remaining calls of each slot's reset, or None during a step.
        self._resets: list[Generator[Call, Any, Any] | None] = [None] * size
        self._is_opening = [False] * size
        try:
            self._make_simulators(size)
            self.envs = [IsolatedEnv(core, plan, False) for core in self._pool.slots()]
        except BaseException:
            self.close()
            raise
        self._windows = [env._window for env in self.envs]

    def _make_simulators(self, size: int) -> None:
        for slot in range(size):
            self._pool.send_reset(slot, {})
        made: list[tuple[int, _core.StepResult | ServiceError]] = []
        while len(made) < size:
            self._pool.receive(1, math.inf, made)
            for _, result in made:
                if isinstance(result, ServiceError):
                    raise result

    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        return self.envs[0].observation_space, self.envs[0].action_space

    def send(self, slot: int, action: _core.Event, timeout: float | None) -> None:
        self._pool.send(slot, action, self._timeout if timeout is None else timeout)
        self._resets[slot] = None

    def send_reset(self, slot: int, choices: dict[str, Any]) -> None:
        calls = self._windows[slot].resetting(choices["seed"], choices["options"] or None)
        self._resets[slot] = calls
        self._send_call(slot, next(calls))

    def receive_plain(self, batches: PlainBatches) -> Batch | None:
        """Waits for every slot, and returns the batch if every result is plain.

        Otherwise it returns None, and leaves the outcomes for `receive`.
        """
        size = len(self._windows)
        self._pool.receive(size, math.inf, self._inbox)
        results = [bytearray()] * size
        for slot, result in self._inbox:
            if type(result) is tuple:
                results[slot] = result[0]
        batch = batches.unpack(results)
        if batch:
            self._inbox.clear()
            for window, reset in zip(self._windows, self._resets, strict=True):
                window.actions += 1
                if reset:
                    # Only a reset's last call has a plain result, so its generator can finish.
                    next(reset, None)
        return batch

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        if name in _LOCAL_ATTRIBUTES:
            return [call_attribute(env, name, args, kwargs) for env in self.envs]
        return [env.call(name, *args, **kwargs) for env in self.envs]

    def set_attribute(self, name: str, values: Sequence[Any]) -> None:
        for env, value in zip(self.envs, values, strict=True):
            env.set_attr(name, value)

    def _send_call(self, slot: int, call: Call) -> None:
        self._is_opening[slot] = isinstance(call, dict)
        if isinstance(call, dict):
            self._pool.send_reset(slot, call)
        else:
            self._pool.send(slot, call, self._timeout)

    def _finish(
        self, slot: int, result: "_core.StepResult | ServiceError"
    ) -> Transition | Exception | None:
        window, calls = self._windows[slot], self._resets[slot]
        if isinstance(result, ServiceError):
            window.note_failure(result)
            # An exception leaves no crash report, and a training loop may never read info["error"].
            if result.cause == "REJECTED":
                logger.warning("environment %d has failed: %s", slot, result.summary)
        if calls is None:
            return result if isinstance(result, ServiceError) else window.read(result)
        try:
            if isinstance(result, ServiceError):
                call = calls.throw(result)
            else:
                call = calls.send(None if self._is_opening[slot] else window.read(result))
        except StopIteration as end:
            transition: Transition = end.value
            return transition
        self._send_call(slot, call)
        return None


class IsolatedVectorEnv(VectorEnv):
    """The vector that `make_vec` returns for a Gymnasium environment."""

    _slots: _IsolatedSlots

    def __init__(self, recipe: Recipe, size: int, spares: int, keywords: dict[str, Any]) -> None:
        # For an id, max_episode_steps goes to gymnasium.make(), which can raise the id's limit.
        # The vector could only lower it.
        own = ["autoreset_mode", *(["max_episode_steps"] if callable(recipe) else [])]
        options = {key: keywords.pop(key) for key in own if key in keywords}
        plan = Plan.of(recipe, keywords)
        super().__init__(size, options, lambda _: _IsolatedSlots(plan, size, spares))
        first = self._slots.envs[0]
        self.metadata = {**first.metadata, **self.metadata}
        self.render_mode = first.render_mode
        space = self.single_observation_space
        # A plain batch is returned unchanged, so it cannot serve SAME_STEP or the vector's limit.
        passes_results_on = self._mode is not AutoresetMode.SAME_STEP and self._limit == math.inf
        self._plain = PlainBatches(space) if isinstance(space, Box) and passes_results_on else None

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def _finish_step(self) -> Batch:
        # Settling the slots one by one would add a tenth to the time of a quick step.
        batch = self._plain and self._slots.receive_plain(self._plain)
        if not batch:
            return super()._finish_step()
        observations, rewards, terminated, truncated, info = batch
        for slot, is_over in enumerate((terminated | truncated).tolist()):
            episode = self._episodes[slot]
            episode.steps = 0 if episode.resetting else episode.steps + 1
            episode.observation, episode.over = observations[slot], is_over
        self._running.clear()
        return observations.copy(), rewards, terminated, truncated, info

    def _choices_in(self, options: dict[str, Any]) -> dict[str, Any]:
        return {"options": options}

    def _split(self, actions: Any) -> list[_core.Event]:
        """Returns each slot's event. Numpy's integers keep their type, as in Gymnasium."""
        if type(actions) is not np.ndarray or self.action_space.shape is None:
            return list(map(step_action, iterate(self.action_space, actions)))
        if actions.ndim == 1 and actions.dtype == np.int64:
            return list(map(_discrete_action, actions.tolist()))
        return list(map(step_action, actions))

    def _check_actions(self, actions: Sequence[Any]) -> None:
        """Leaves the check to the environment. Many clip an action that is out of bounds."""
