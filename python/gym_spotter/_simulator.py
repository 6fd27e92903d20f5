"""The service behind `isolate`, which runs a Gymnasium environment. _window.py is its client."""

import dataclasses
import os
import pickle
import struct
import sys
from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium
import numpy as np

from gym_spotter import _service
from gym_spotter._carry import Carrier
from gym_spotter._result import OUTCOME, dumps, name_layout, pack, pack_rest
from gym_spotter._session import ReplaceService, Session
from gym_spotter.spaces import AnyOf, Array, Scalar


def _build(program: bytes) -> gymnasium.Env[Any, Any]:
    # The recipe may name modules that only the client's path has.
    sys.path[:], recipe = pickle.loads(program)
    maker, keywords = pickle.loads(recipe)
    env = maker(**keywords) if callable(maker) else gymnasium.make(maker, **keywords)
    if not isinstance(env, gymnasium.Env):
        raise TypeError(f"the function must return a gymnasium.Env, not {env!r}")
    return env


def _canonical(value: Any) -> bytes:
    """Gives equal values equal bytes. Their pickles may differ, so those are a last resort."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.tobytes()
    if isinstance(value, int | float | str | np.generic | None):
        return repr(value).encode()
    if isinstance(value, tuple | list | Mapping | np.ndarray):
        items = value.items() if isinstance(value, Mapping) else value
        return b"(%b)" % b",".join(map(_canonical, items))
    if hasattr(value, "__array__"):
        return _canonical(np.asarray(value))
    return dumps(value)


class Simulator(Session):
    """One window of episodes. A dict is a command, and any other action is a step's."""

    action_spaces: ClassVar = {"commands": AnyOf()}
    # "result" is that of the latest action, for Window.read(). The other observations are pickles.
    observation_spaces: ClassVar = dict.fromkeys(
        ("result", "description", "frame"), Array(Scalar(np.uint8, 0, 255))
    )
    nondeterministic = tuple(observation_spaces)
    default_observation = "result"
    on_main_thread = True
    # If a debugger or a profiler has started a thread, the service does without a template.
    _template_is_optional = True

    # The session that saved its state last. The next window takes over its environment.
    _saved: ClassVar["Simulator | None"] = None
    _env: gymnasium.Env[Any, Any] | None = None
    _carrier: Carrier
    # The state that the latest action saved, if it saved one.
    _saved_state: bytes | None = None
    _result: bytes | bytearray = b""
    start_info = None
    # A checksum of every result in the window. It leaves out `info`, which often has timings.
    _history = 0

    def start(self) -> None:
        state = self.options.get("state")
        previous, Simulator._saved = Simulator._saved, None
        if previous and state and previous._saved_state == state:
            self._env, self._carrier, previous._env = previous._env, previous._carrier, None
            return
        self._env = _build(self.benchmark.program or b"")
        self._carrier = Carrier(self._env)
        if state:
            self._carrier.restore(state)
        for name, value in self.options.get("attributes", {}).items():
            self._env.set_wrapper_attr(name, pickle.loads(value))

    def _spotter_adapter(self, info: object) -> Any:
        # This session takes and gives only the protocol's types, so it needs no conversions.
        return self

    def apply(self, action: Any) -> None:
        self._saved_state = None
        env = self._live_env()
        if type(action) is not dict:
            return self._step(env, action)
        match action:
            case {"reset": seed}:
                options = pickle.loads(action["options"]) if "options" in action else None
                observation, info = env.reset(
                    seed=None if seed == "unseeded" else int(seed), options=options
                )
                self._report(observation, 0.0, False, False, info)
            case {"step": pickled_action}:
                self._step(env, pickle.loads(pickled_action))
            case {"call": name, "arguments": arguments}:
                if not env.has_wrapper_attr(name):
                    raise AttributeError(f"the environment has no attribute {name!r}")
                found = env.get_wrapper_attr(name)
                args, keywords = pickle.loads(arguments)
                self._result = pack(found(*args, **keywords) if callable(found) else found)
            case {"get": name}:
                found = env.get_wrapper_attr(name)
                self._result = pack((True, None) if callable(found) else (False, found))
            case {"set": name, "value": value}:
                env.set_wrapper_attr(name, pickle.loads(value))
                self._result = pack(None)
            case {"save": _}:
                self._saved_state = self._carrier.save()
                self._result, Simulator._saved = pack(self._saved_state), self

    def _step(self, env: gymnasium.Env[Any, Any], action: Any) -> None:
        observation, reward, terminated, truncated, info = env.step(action)
        self._report(observation, reward, terminated, truncated, info)

    def _report(
        self, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any
    ) -> None:
        """Sets the result of a step or a reset, and adds it to the checksum."""
        try:
            outcome = OUTCOME.pack(reward, terminated, truncated)
        except (struct.error, TypeError, ValueError):
            # Some environments give an array of rewards.
            outcome = _canonical((reward, terminated, truncated))
        if type(observation) is np.ndarray and (
            layout := name_layout(observation.dtype, observation.shape)
        ):
            data = bytearray(observation.data)
            self._history = _service.checksum(data, outcome, self._history)
            data += pack_rest(layout, reward, terminated, truncated, info)
            self._result = data
        else:
            data = bytearray(_canonical(observation))
            self._history = _service.checksum(data, outcome, self._history)
            self._result = pack((observation, reward, terminated, truncated, info))

    def observe(self, name: str) -> bytes | bytearray:
        if name == "result":
            return self._result
        env = self._live_env()
        if name == "frame":
            return dumps(env.render())
        spec = env.spec and dataclasses.replace(
            env.spec, entry_point=None, vector_entry_point=None, kwargs={}, additional_wrappers=()
        )
        names = "observation_space", "action_space", "metadata", "render_mode"
        return dumps({"spec": spec} | {name: getattr(env, name) for name in names})

    def state_digest(self) -> bytes:
        return self._history.to_bytes(8, "little")

    def _live_env(self) -> gymnasium.Env[Any, Any]:
        if self._env is None:
            raise ReplaceService("an interrupted reset has taken this episode's environment")
        return self._env

    def __del__(self) -> None:
        if self._env is not None:
            self._env.close()


if __name__ == "__main__":
    # The environments of a vector would otherwise all draw the same numbers from this generator.
    os.register_at_fork(after_in_child=np.random.seed)
    Simulator.serve(template=True)
