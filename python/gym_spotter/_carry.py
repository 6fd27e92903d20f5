"""Saves what an environment carries from one episode to the next, such as its random generator.

Only plain data is saved, attribute by attribute. A pickle of the whole environment would not do,
because many simulators pickle only the arguments of their constructor.
"""

import io
import pickle
import random
import sys
import zlib
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

# A larger attribute is taken to be a constant, such as a dataset.
_MOST_BYTES = 16 << 20

# The depth of a wrapper or of the innermost environment, and the name of one of its attributes.
_Place = tuple[int, str]


class _BoundedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_BYTES:
            raise pickle.PicklingError
        return super().write(data)


def _is_native(value: object) -> bool:
    """Whether `value` lives in an extension module's memory, which a copy would not share."""
    while isinstance(value, np.ndarray | memoryview):
        value = value.obj if isinstance(value, memoryview) else value.base
    module = type(value).__module__
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    is_capsule = type(value).__name__ == "PyCapsule"
    return is_capsule or (file.endswith(".so") and not module.startswith("numpy"))


class _ViewPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps an array that is a view of another as a view. A plain pickle makes it a copy."""

    def reducer_override(self, value: Any) -> Any:
        base = value.base if type(value) is np.ndarray and value.size else None
        if (
            type(base) is np.ndarray
            and (base.flags.c_contiguous or base.flags.f_contiguous)
            and not base.dtype.hasobject
            and base.nbytes < _MOST_BYTES
        ):
            offset = value.ctypes.data - base.ctypes.data
            return np.ndarray, (value.shape, value.dtype, base, offset, value.strides)
        return super().reducer_override(value)


class _PlainPickler(_ViewPickler):
    """Refuses all but plain data."""

    has_generator = False

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, gymnasium.Env) or _is_native(value):
            raise pickle.PicklingError
        if isinstance(value, np.random.BitGenerator | random.Random):
            self.has_generator = True
        return super().reducer_override(value)


class Carrier:
    """Saves one environment's state, or restores it in an environment that is new."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        self._layers: list[Any] = [env]
        while isinstance(self._layers[-1], gymnasium.Wrapper):
            self._layers.append(self._layers[-1].env)
        # The Arcade Learning Environment keeps the generator of its sticky actions in the emulator.
        is_ale = any(kind.__module__ == "ale_py.env" for kind in type(self._layers[-1]).__mro__)
        self._ale = self._layers[-1] if is_ale else None

    def save(self) -> bytes:
        # Reading the property makes the generator, which a replay must find as it is now.
        getattr(self._layers[-1], "np_random", None)
        # Even an attribute that never changes is saved, because a constructor may be random.
        attributes = {
            (depth, name): (checksum, vars(self._layers[depth])[name])
            for (depth, name), checksum in self._checksums().items()
        }
        emulator = self._ale and self._ale.clone_state(include_rng=True)
        shared_generators = random.getstate(), np.random.get_state()
        _ViewPickler(buffer := io.BytesIO()).dump((attributes, emulator, shared_generators))
        return buffer.getvalue()

    def restore(self, saved: bytes) -> None:
        """Sets the attributes that differ. The others stay, since more objects may share them."""
        attributes, emulator, (python_generator, numpy_generator) = pickle.loads(saved)
        present = self._checksums()
        for (depth, name), (checksum, value) in attributes.items():
            if checksum is None or checksum != present.get((depth, name)):
                vars(self._layers[depth])[name] = value
        if self._ale:
            self._ale.restore_state(emulator)
        random.setstate(python_generator)
        np.random.set_state(numpy_generator)

    def _checksums(self) -> dict[_Place, int | None]:
        """Returns a checksum for each plain attribute, or None if it holds a random generator."""
        checksums: dict[_Place, int | None] = {}
        for depth, layer in enumerate(self._layers):
            for name, value in vars(layer).items():
                pickler = _PlainPickler(buffer := _BoundedBuffer())
                try:
                    pickler.dump(value)
                except Exception:
                    continue
                checksum = zlib.crc32(buffer.getbuffer())
                checksums[depth, name] = None if pickler.has_generator else checksum
        return checksums
