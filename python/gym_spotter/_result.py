"""The bytes in which the service in _simulator.py returns the result of an action.

A result has three parts: the bytes of an observation that is an array, a pickle, and a trailer. The
pickle has whatever the other parts cannot hold. A *plain* result is one that needs no pickle.
"""

import functools
import pickle
import struct
from typing import Any

import cloudpickle
import numpy as np
from gymnasium.spaces import Box

from gym_spotter._batch import Batch

# The trailer has the reward, terminated, truncated, the array's layout and the size of the pickle.
_LAYOUT_BYTES = 32
OUTCOME = struct.Struct("=d??")
_TRAILER = struct.Struct(f"{OUTCOME.format}{_LAYOUT_BYTES}sQ")
_TRAILER_OFFSET = -_TRAILER.size
_CODES = {np.dtype(code): code for code in "?bBhHiIlLefd"}


@functools.lru_cache
def name_layout(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes | None:
    """Returns a name such as b"B 84 84 4", or None if such an array must be pickled."""
    if dtype not in _CODES:
        return None
    name = " ".join(map(str, [_CODES[dtype], *shape])).encode()
    return name if len(name) <= _LAYOUT_BYTES else None


@functools.lru_cache
def _parse_layout(name: bytes) -> tuple[tuple[int, ...], np.dtype[Any]]:
    code, *sizes = name.rstrip(b"\0").decode().split()
    return tuple(map(int, sizes)), np.dtype(code)


def dumps(value: Any) -> bytes:
    try:
        return pickle.dumps(value, protocol=5)
    except (pickle.PicklingError, AttributeError):
        # The slower cloudpickle can send the classes of the user's script or notebook.
        return bytes(cloudpickle.dumps(value))


def pack(value: Any, layout: bytes = b"") -> bytes:
    """Returns a result that holds `value` as a pickle.

    With a `layout`, the caller puts an array's bytes first, and `value` is the transition's rest.
    """
    data = dumps(value)
    return data + _TRAILER.pack(0.0, False, False, layout, len(data))


def pack_rest(layout: bytes, reward: Any, terminated: Any, truncated: Any, info: Any) -> bytes:
    """Returns the part of a transition's result that follows the observation's array."""
    # Other types, such as numpy's, need the pickle, so that they reach the user unchanged.
    if (
        type(reward) is float
        and type(terminated) is type(truncated) is bool
        and type(info) is dict
        and not info
    ):
        return _TRAILER.pack(reward, terminated, truncated, layout, 0)
    return pack((reward, terminated, truncated, info), layout)


def unpack(data: bytearray) -> Any:
    """Returns the value of a result. An observation that is an array shares `data`."""
    reward, terminated, truncated, layout, size = _TRAILER.unpack_from(data, _TRAILER_OFFSET)
    if size:
        rest = pickle.loads(data[_TRAILER_OFFSET - size : _TRAILER_OFFSET])
        return (np.ndarray(*_parse_layout(layout), data), *rest) if layout[0] else rest
    shape, dtype = _parse_layout(layout)
    return np.ndarray(shape, dtype, data), reward, terminated, truncated, {}


class PlainBatches:
    """Unpacks a vector's plain results all at once, as the records of one array."""

    def __init__(self, space: Box) -> None:
        # No result has the layout "none", so a space that needs a pickle never gives a batch.
        layout = name_layout(space.dtype, space.shape) or b"none"
        self._ending = _TRAILER.pack(0.0, False, False, layout, 0)[OUTCOME.size :]
        outcome = ("reward", "f8"), ("terminated", "?"), ("truncated", "?")
        ending = "ending", f"V{len(self._ending)}"
        self._record = np.dtype([("observation", space.dtype, space.shape), *outcome, ending])

    def unpack(self, results: list[bytearray]) -> Batch | None:
        """Returns None unless each result is plain, and has the space's dtype and shape.

        The batch's observations are a view, and may be unaligned.
        """
        for data in results:
            if not data.endswith(self._ending):
                return None
        records = np.frombuffer(b"".join(results), self._record)
        rewards, terminated = records["reward"].copy(), records["terminated"].copy()
        return records["observation"], rewards, terminated, records["truncated"].copy(), {}
