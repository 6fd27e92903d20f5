"""Converts between Gymnasium's spaces and the protocol's, and from values to its events.

The protocol's messages are dicts here. _core converts events to values, since that must be fast.
"""

import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from gym_spotter import _core
from gym_spotter._errors import usage_error
from gym_spotter.spaces import AnyOf, Array, NamedDiscrete, Scalar, Text

Message = dict[str, Any]

# The dtype for each word that starts a field's name in the protocol, as "int64" does in int64_box.
_DTYPES: dict[str, Any] = {
    "boolean": np.bool_,
    "byte": np.uint8,
    "int64": np.int64,
    "float": np.float32,
    "double": np.float64,
}


def _word_for(dtype: Any) -> str:
    for word, candidate in _DTYPES.items():
        if np.dtype(dtype) == candidate:
            return word
    return "double" if np.dtype(dtype).kind == "f" else "int64"


def _scalar(word: str, bounds: Message) -> Scalar:
    low, high = bounds.get("min", -math.inf), bounds.get("max", math.inf)
    if word == "byte":
        # Some services declare bytes as signed.
        low, high = (low, min(high, 255)) if low >= 0 else (0, 255)
    return Scalar(_DTYPES[word], low, high)


def _lengths(body: Message) -> tuple[int, float]:
    bounds = body.get("length_range", {})
    return max(bounds.get("min", 0), 0), bounds.get("max", math.inf)


def _box(word: str, body: Message) -> spaces.Box:
    low, high = (
        np.array(list(body[end]["value"]), _DTYPES[word]).reshape(body[end]["shape"] or -1)
        for end in ("low", "high")
    )
    if word == "byte":
        signed = low > high
        low[signed], high[signed] = 0, 255
    return spaces.Box(low, high, dtype=_DTYPES[word])


def to_space(message: Message) -> Space[Any]:
    kind = next((key for key in message if key != "type_id"), "")
    body: Message = message.get(kind, {})
    word, _, form = kind.partition("_")
    match word, form:
        case "discrete", _ if body["n"] > 0:
            return spaces.Discrete(body["n"])
        case "named", _ if body["name"]:
            return NamedDiscrete(body["name"])
        case "space", "list":
            return spaces.Tuple(map(to_space, body["space"]))
        case "space", "dict":
            return spaces.Dict({item["key"]: to_space(item["value"]) for item in body["space"]})
        case "space", "union":
            return AnyOf(*map(to_space, body["space"]))
        case "space", "sequence":
            return spaces.Sequence(to_space(body.get("space", {})))
        case "string", "value":
            return Text(*_lengths(body))
        case "string", "sequence":
            return spaces.Sequence(Text())
        case "bytes", "sequence":
            return spaces.Sequence(Array(_scalar("byte", {})))
        case _, "value" if word in _DTYPES:
            return _scalar(word, body)
        case _, "sequence":
            return Array(_scalar(word, body.get("scalar_range", {})), *_lengths(body))
        case _, "box" if {"low", "high"} <= body.keys():
            return _box(word, body)
    return AnyOf()


def _bounds(low: float, high: float) -> Message:
    return {end: value for end, value in (("min", low), ("max", high)) if math.isfinite(value)}


def _range_of(box: spaces.Box) -> Message:
    return _bounds(
        box.low.item() if box.is_bounded("below") else -math.inf,
        box.high.item() if box.is_bounded("above") else math.inf,
    )


def _scalar_word(dtype: Any) -> str:
    """The protocol has tensors of bytes but no scalar byte, so a single byte travels as int64."""
    return _word_for(dtype).replace("byte", "int64")


def _tensor(value: Any, word: str) -> Message:
    array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(value)
    converted = array.astype(_DTYPES[word])
    if converted.dtype.kind != "f" and not np.array_equal(converted, array):
        raise ValueError(f"its values do not fit {converted.dtype}")
    items = converted.tobytes() if word == "byte" else converted.ravel().tolist()
    return {"shape": array.shape, "value": items}


def _as_box(space: spaces.MultiDiscrete | spaces.MultiBinary) -> spaces.Box:
    if isinstance(space, spaces.MultiBinary):
        return spaces.Box(0, 1, space.shape, np.int64)
    return spaces.Box(space.start, space.start + space.nvec - 1, dtype=np.int64)


def from_space(space: Space[Any]) -> Message:
    match space:
        case NamedDiscrete():
            return {"named_discrete": {"name": space.names}}
        case spaces.Discrete() if space.start == 0:
            return {"discrete": {"n": int(space.n)}}
        case spaces.Discrete():
            return {"int64_value": _bounds(int(space.start), int(space.start + space.n - 1))}
        case spaces.Box() if space.shape == ():
            return {f"{_scalar_word(space.dtype)}_value": _range_of(space)}
        case spaces.Box():
            word = _word_for(space.dtype)
            return {
                f"{word}_box": {"low": _tensor(space.low, word), "high": _tensor(space.high, word)}
            }
        case spaces.MultiDiscrete() | spaces.MultiBinary():
            return from_space(_as_box(space))
        case Text() | spaces.Text():
            return {"string_value": {"length_range": _bounds(space.min_length, space.max_length)}}
        case Array():
            return {
                f"{_word_for(space.dtype)}_sequence": {
                    "length_range": _bounds(space.min_length, space.max_length),
                    "scalar_range": _range_of(space.element),
                }
            }
        case spaces.Tuple():
            return {"space_list": {"space": [from_space(each) for each in space.spaces]}}
        case AnyOf() if space.spaces:
            return {"space_union": {"space": [from_space(each) for each in space.spaces]}}
        case AnyOf():
            return {"any_value": {}}
        case spaces.Dict():
            items = [{"key": key, "value": from_space(each)} for key, each in space.items()]
            return {"space_dict": {"space": items}}
        case spaces.Sequence():
            return {"space_sequence": {"space": from_space(space.feature_space)}}
    raise TypeError(f"the protocol has no space like {space!r}")


def _space_holding(value: Any, choices: AnyOf) -> Space[Any]:
    if choices.spaces:
        for space in choices.spaces:
            if value in space:
                return space
        raise ValueError("it lies in none of the spaces")
    match value:
        case str():
            return Text()
        case bytes():
            return Array(_scalar("byte", {}))
        case Mapping():
            return spaces.Dict({key: AnyOf() for key in value})
        case list() | tuple():
            return spaces.Sequence(AnyOf())
    element = Scalar(_DTYPES[_scalar_word(np.asarray(value).dtype)])
    return Array(element) if np.ndim(value) else element


def to_event(value: Any, space: Space[Any]) -> Message:
    """Raises TypeError, ValueError or KeyError if `value` does not have the space's form."""
    match space:
        case spaces.Discrete():
            return {"int64_value": operator.index(value)}
        case spaces.Box() if space.shape == ():
            word = _scalar_word(space.dtype)
            [item] = _tensor(value, word)["value"]
            return {f"{word}_value": item}
        case spaces.MultiDiscrete() | spaces.MultiBinary():
            return to_event(value, _as_box(space))
        case spaces.Box() if not isinstance(value, bytes) and np.shape(value) != space.shape:
            raise ValueError(f"its shape is {np.shape(value)}")
        case spaces.Box() | Array():
            word = _word_for(space.dtype)
            return {f"{word}_tensor": _tensor(value, word)}
        case Text() | spaces.Text() if isinstance(value, str):
            return {"string_value": value}
        case spaces.Tuple():
            pairs = zip(value, space.spaces, strict=True)
            return {"event_list": {"event": [to_event(item, each) for item, each in pairs]}}
        case spaces.Sequence():
            return {"event_list": {"event": [to_event(i, space.feature_space) for i in value]}}
        case spaces.Dict():
            items = [{"key": key, "value": to_event(value[key], space[key])} for key in value]
            return {"event_dict": {"event": items}}
        case AnyOf():
            return to_event(value, _space_holding(value, space))
    raise TypeError(f"it is of type {type(value).__name__}")


def as_list(actions: Iterable[Any]) -> list[Any]:
    if isinstance(actions, str) or not hasattr(actions, "__iter__"):
        raise usage_error(f"multistep() takes a list of actions, not {actions!r}")
    return list(actions)


def encode(space: Space[Any], actions: Iterable[Any]) -> list[Any]:
    """Converts actions for _core. Discrete actions pass unchanged, since _core checks them."""
    actions = as_list(actions)
    if isinstance(space, spaces.Discrete):
        return actions
    events = []
    for action in actions:
        try:
            events.append(to_event(action, space))
            if _core.event_value(events[-1]) not in space:
                raise ValueError("it is out of bounds")
        except (TypeError, ValueError, KeyError, OverflowError) as error:
            raise usage_error(f"{action!r} is no action of {space}: {error}") from None
    return events
