"""The service behind `isolate`, which runs a Gymnasium environment. _window.py is its client."""

import dataclasses
import os
import pickle
import struct
import sys
from collections.abc import Mapping
from typing import Any, ClassVar

import cloudpickle
import gymnasium
import numpy as np

from gym_spotter import _service
from gym_spotter._carry import Carrier
from gym_spotter._session import ReplaceService, Session
from gym_spotter.spaces import AnyOf, Array, Scalar

_CODES = {np.dtype(code): code for code in "?bBhHiIlLefd"}
_OUTCOME = struct.Struct("d??")


def _build(program: bytes) -> gymnasium.Env[Any, Any]:
    # The recipe may name modules that only the client's path has.
    sys.path[:], recipe = pickle.loads(program)
    maker, keywords = pickle.loads(recipe)
    env = maker(**keywords) if callable(maker) else gymnasium.make(maker, **keywords)
    if not isinstance(env, gymnasium.Env):
        raise TypeError(f"the function must return a gymnasium.Env, not {env!r}")
    return env


def _checksum(value: Any, checksum: int) -> int:
    """Continues `checksum`. Equal values may have different pickles, so those are a last resort."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return _service.checksum(value.tobytes(), checksum)
    if isinstance(value, int | float | str | np.generic | None):
        return _service.checksum(repr(value).encode(), checksum)
    if isinstance(value, tuple | list | Mapping | np.ndarray):
        for item in value.items() if isinstance(value, Mapping) else value:
            checksum = _checksum(item, checksum)
        return checksum
    if hasattr(value, "__array__"):
        return _checksum(np.asarray(value), checksum)
    return _service.checksum(_pickled(value), checksum)


def _pickled(value: Any) -> bytes:
    try:
        return pickle.dumps(value, protocol=5)
    except (pickle.PicklingError, AttributeError):
        # The slower cloudpickle can send the classes of the user's script or notebook.
        return bytes(cloudpickle.dumps(value))


def _pack(value: Any) -> bytes:
    return _pickled((None, None, 0, value))


class Simulator(Session):
    """One window of episodes. A dict is a command, and any other action is a step's."""

    action_spaces: ClassVar = {"commands": AnyOf()}
    # Each observation is a pickle. "result" is that of the latest action.
    observation_spaces: ClassVar = dict.fromkeys(
        ("result", "description", "frame"), Array(Scalar(np.uint8, 0, 255))
    )
    nondeterministic = tuple(observation_spaces)
    default_observation = "result"
    on_main_thread = True
    # A debugger or a profiler may start a thread in every Python process.
    _template_is_optional = True

    # The session whose latest action saved its state. The next window takes over its environment.
    _saved: ClassVar["Simulator | None"] = None
    _env: gymnasium.Env[Any, Any] | None = None
    _carrier: Carrier
    _saved_state: bytes
    _result = b""
    start_info = None
    # This covers every result of the window but `info`, which often has timings.
    _history = 0

    def start(self) -> None:
        state = self.options.get("state")
        previous, Simulator._saved = Simulator._saved, None
        if previous and previous._saved_state == state:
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
        Simulator._saved = None
        env = self._live_env()
        if type(action) is not dict:
            return self._step(env, action)
        match action:
            case {"reset": seed}:
                options = pickle.loads(action["options"]) if "options" in action else None
                observation, info = env.reset(
                    seed=None if seed == "unseeded" else int(seed), options=options
                )
                self._report(observation, (info,), self._history)
            case {"step": pickled_action}:
                self._step(env, pickle.loads(pickled_action))
            case {"call": name, "arguments": arguments}:
                found = env.get_wrapper_attr(name)
                args, keywords = pickle.loads(arguments)
                self._result = _pack(found(*args, **keywords) if callable(found) else found)
            case {"set": name, "value": value}:
                env.set_wrapper_attr(name, pickle.loads(value))
                self._result = _pack(None)
            case {"save": _}:
                self._saved_state = self._carrier.save()
                self._result, Simulator._saved = _pack(self._saved_state), self

    def _step(self, env: gymnasium.Env[Any, Any], action: Any) -> None:
        observation, reward, terminated, truncated, info = env.step(action)
        try:
            history = _service.checksum(_OUTCOME.pack(reward, terminated, truncated), self._history)
        except (struct.error, TypeError, ValueError):
            # Some environments give an array of rewards.
            history = _checksum((reward, terminated, truncated), self._history)
        self._report(observation, (reward, terminated, truncated, info), history)

    def _report(self, observation: Any, rest: tuple[Any, ...], history: int) -> None:
        """Sets the result of a step or a reset, in the form that Window.read() takes."""
        if code := type(observation) is np.ndarray and _CODES.get(observation.dtype):
            # numpy's own pickles are slow, so the array's bytes simply follow those of the pickle.
            data = observation.tobytes()
            self._history = _service.checksum(data, history)
            self._result = _pickled((code, observation.shape, len(data), rest)) + data
        else:
            self._history = _checksum(observation, history)
            self._result = _pack((observation, *rest))

    def observe(self, name: str) -> bytes:
        if name == "result":
            return self._result
        env = self._live_env()
        if name == "frame":
            return _pickled(env.render())
        spec = env.spec and dataclasses.replace(
            env.spec, entry_point=None, vector_entry_point=None, kwargs={}, additional_wrappers=()
        )
        return _pickled(
            (env.observation_space, env.action_space, env.metadata, env.render_mode, spec)
        )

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
