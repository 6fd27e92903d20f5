"""Decides the calls that run a Gymnasium environment on the service in _simulator.py.

An environment carries state from one episode to the next, so one episode cannot be replayed alone.
Spotter therefore journals a window of many episodes as one of its own, in which a reset is an
action. To keep replays short, a reset sometimes saves the carried state and opens a new window.
"""

import io
import marshal
import secrets
import time
from collections.abc import Generator, Mapping
from types import CodeType
from typing import Any

import cloudpickle
import numpy as np

from gym_spotter import _core
from gym_spotter._errors import ServiceError, usage_error
from gym_spotter._log import logger
from gym_spotter._result import unpack

# A window that has passed this limit, or its limit on time, ends at the next reset.
MOST_ACTIONS = 10_000

# An Event is a step. A dict holds the arguments of _core's reset, which opens a new window.
Call = _core.Event | dict[str, Any]

# A vector sends this event again and again, so it is made only once.
_UNSEEDED_RESET = _core.Event({"reset": "unseeded"})


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle drops the name of a function's file, which the stack of a crash needs.
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def pickled(value: Any, what: str) -> bytes:
    try:
        _Pickler(buffer := io.BytesIO()).dump(value)
        return buffer.getvalue()
    except Exception as error:
        raise usage_error(f"{what} cannot be sent to another process: {error}") from None


def step_action(action: Any) -> _core.Event:
    """Numbers travel as they are, so that an error can list them. Anything else is pickled."""
    kind = type(action)
    if (
        (kind is int and abs(action) < 1 << 63)
        or kind in (float, np.int64)
        or (kind is np.ndarray and action.dtype.char in "?bBhHiIlefd")
    ):
        return _core.Event(action)
    return _core.Event({"step": pickled(action, "the action")})


def call_action(name: str, args: Any, keywords: Mapping[str, Any]) -> _core.Event:
    if name in ("reset", "step", "close"):
        raise usage_error(f"call() cannot {name}, since Spotter would not know of it")
    return _core.Event({"call": name, "arguments": pickled((args, keywords), "an argument")})


class Window:
    """The client's record of one environment's window. Its owner makes the calls."""

    def __init__(self, seconds: float | None) -> None:
        """With no limit on `seconds`, the window lasts for as long as it can be replayed."""
        self._seconds = seconds
        # The state that was saved last, and the attributes that have been set since, as pickles.
        self._state: bytes | None = None
        self._attributes: dict[str, bytes] = {}
        # No window is open until the first reset, which saves the state of unseeded generators.
        self._is_open = False
        # How many actions have succeeded in the window.
        self.actions = 0
        self._opened = time.monotonic()
        self._has_failed = False
        self._needs_seed = False

    def read(self, result: "_core.StepResult") -> Any:
        """Returns the value of an action that has succeeded."""
        self.actions += 1
        return unpack(result[0])

    def note_failure(self, error: ServiceError) -> None:
        if error.cause == "REPLAY_DIVERGED" and self._seconds and not self._has_failed:
            logger.warning(
                "if the simulator has native state that outlives a reset, give save_every=None"
            )
        if self._seconds is None:
            self._has_failed |= error.cause in ("REPLAY_DIVERGED", "CRASH_LOOP", "OUT_OF_MEMORY")
        else:
            self._has_failed |= error.cause not in ("USAGE", "CANCELLED")

    def setting(self, name: str, value: Any) -> Generator[Call, Any, None]:
        """Yields the call that sets an attribute."""
        data = pickled(value, "the value")
        yield _core.Event({"set": name, "value": data})
        self._attributes[name] = data

    def resetting(self, seed: int | None, options: Any) -> Generator[Call, Any, Any]:
        """Yields the calls of a reset, and is sent the value of each, or thrown its error.

        The generator returns the last call's value, which is a transition.
        """
        given = {} if options is None else {"options": pickled(options, "the options")}
        is_full = self._seconds is not None and (
            self.actions >= MOST_ACTIONS or time.monotonic() - self._opened > self._seconds
        )
        if is_full or self._has_failed or not self._is_open:
            yield from self._opening()
        if seed is None and self._needs_seed:
            seed = secrets.randbits(31)
        if seed is None and options is None:
            reset = _UNSEEDED_RESET
        else:
            reset = _core.Event({"reset": "unseeded" if seed is None else str(seed), **given})
        try:
            result = yield reset
        except ServiceError as error:
            # The same random numbers would make the next reset fail in the same way.
            self._needs_seed |= error.cause not in ("REJECTED", "CANCELLED")
            raise
        self._needs_seed = False
        return result

    def _opening(self) -> Generator[Call, Any, None]:
        # If the user has had this window's error, it is not raised again. The reset falls back to
        # the last saved state, or else to a new environment.
        was_reported = self._has_failed
        try:
            self._state, self._attributes = (yield _core.Event({"save": "state"})), {}
        except ServiceError as error:
            if not was_reported or error.cause in ("CANCELLED", "CLOSED"):
                raise
            self._note_loss(error, "goes back to its last saved state")
        try:
            yield {"options": {"state": self._state, "attributes": self._attributes}}
        except ServiceError as error:
            if not was_reported or error.cause in ("CANCELLED", "CLOSED"):
                raise
            yield {"options": {}}
            self._state, self._attributes = None, {}
            self._note_loss(error, "has been made anew")
        self.actions, self._opened = 0, time.monotonic()
        self._is_open, self._has_failed = True, False

    def _note_loss(self, error: ServiceError, consequence: str) -> None:
        logger.warning("%s; so the environment %s", error.summary, consequence)
        self._needs_seed = True
