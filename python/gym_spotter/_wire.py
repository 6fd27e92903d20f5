"""Converts between Gymnasium's spaces and the protocol's, which are dicts here.

A space that the protocol lacks travels as one that holds it. Its "details" say what it really is.
"""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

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


def _scalar_word(dtype: Any) -> str:
    """The protocol has tensors of bytes but no scalar byte, so a single byte travels as int64."""
    return _word_for(dtype).replace("byte", "int64")


def wire_dtype(dtype: Any) -> Any:
    """Returns the dtype in which an array of `dtype` travels."""
    return _DTYPES[_word_for(dtype)]


def exact_array(value: Any, dtype: Any) -> Any:
    """Converts `value`. Floating-point numbers may be rounded, but no other kind may change."""
    array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(value)
    converted = array.astype(dtype, copy=False)
    if converted is array or converted.dtype.kind == "f" or np.array_equal(converted, array):
        return converted
    raise ValueError(f"its values do not fit {converted.dtype}")


def graph_parts(graph: spaces.Graph) -> Any:
    """Returns the space in which a graph travels: its nodes, and any edges with their two ends."""
    parts = [graph.node_space]
    if graph.edge_space is not None:
        parts += [graph.edge_space, spaces.Box(0, np.iinfo(np.int32).max, (2,), np.int32)]
    return spaces.Tuple(spaces.Sequence(part, stack=True) for part in parts)


def _scalar(word: str, bounds: Message, details: Message) -> Scalar:
    low, high = bounds.get("min", -math.inf), bounds.get("max", math.inf)
    if word == "byte":
        # Some services declare bytes as signed.
        low, high = (low, min(high, 255)) if low >= 0 else (0, 255)
    return Scalar(details.get("dtype") or _DTYPES[word], low, high)


def _lengths(body: Message) -> tuple[int, float]:
    bounds = body.get("length_range", {})
    return max(bounds.get("min", 0), 0), bounds.get("max", math.inf)


def _discrete(count: int, start: int, details: Message) -> Space[Any]:
    # Older versions of Gymnasium take no dtype here.
    dtype = {"dtype": details["dtype"]} if details.get("dtype") else {}
    return spaces.Discrete(count, start=start, **dtype)


def _box(word: str, body: Message, details: Message) -> Space[Any]:
    dtype = details.get("dtype") or _DTYPES[word]
    low, high = (
        np.array(list(body[end]["value"]), dtype).reshape(body[end]["shape"] or -1)
        for end in ("low", "high")
    )
    if details.get("kind") == "MultiDiscrete":
        return spaces.MultiDiscrete(high - low + 1, dtype, start=low)
    if details.get("kind") == "MultiBinary":
        return spaces.MultiBinary(len(low) if low.ndim == 1 else low.shape)
    if word == "byte":
        signed = low > high
        low[signed], high[signed] = 0, 255
    return spaces.Box(
        -math.inf if details.get("unbounded_below") else low,
        math.inf if details.get("unbounded_above") else high,
        low.shape,
        dtype,
    )


def _tuple(parts: list[Any], details: Message) -> Space[Any]:
    if details.get("kind") == "OneOf":
        return spaces.OneOf(parts[1].spaces)
    if details.get("kind") == "Graph":
        return spaces.Graph(parts[0].feature_space, parts[1].feature_space if parts[1:] else None)
    return spaces.Tuple(parts)


def to_space(message: Message) -> Space[Any]:
    field = next((key for key in message if key not in ("type_id", "details")), "")
    body: Message = message.get(field, {})
    details: Message = message.get("details", {})
    word, _, form = field.partition("_")
    match word, form:
        case "discrete", _ if body["n"] > 0:
            return _discrete(body["n"], 0, details)
        case "int64", "value" if details.get("kind") == "Discrete":
            return _discrete(body["max"] - body["min"] + 1, body["min"], details)
        case "named", _ if body["name"]:
            return NamedDiscrete(body["name"])
        case "space", "list":
            return _tuple([to_space(each) for each in body["space"]], details)
        case "space", "dict":
            items = {item["key"]: to_space(item["value"]) for item in body["space"]}
            return spaces.Dict([(key, items[key]) for key in details.get("keys") or sorted(items)])
        case "space", "union":
            return AnyOf(*map(to_space, body["space"]))
        case "space", "sequence":
            element = to_space(body.get("space", {}))
            return spaces.Sequence(element, stack=details.get("stack", False))
        case "string", "value" if details.get("kind") == "Text":
            least, most = _lengths(body)
            return spaces.Text(int(most), min_length=least, charset=details["charset"])
        case "string", "value":
            return Text(*_lengths(body))
        case "string", "sequence":
            return spaces.Sequence(Text())
        case "bytes", "sequence":
            return spaces.Sequence(Array(_scalar("byte", {}, {})))
        case _, "value" if word in _DTYPES:
            return _scalar(word, body, details)
        case _, "sequence":
            return Array(_scalar(word, body.get("scalar_range", {}), details), *_lengths(body))
        case _, "box" if {"low", "high"} <= body.keys():
            return _box(word, body, details)
    return AnyOf()


def _bounds(low: float, high: float) -> Message:
    return {end: value for end, value in (("min", low), ("max", high)) if math.isfinite(value)}


def _range_of(box: spaces.Box) -> Message:
    return _bounds(
        box.low.item() if box.is_bounded("below") else -math.inf,
        box.high.item() if box.is_bounded("above") else math.inf,
    )


def _box_message(low: Any, high: Any, dtype: Any) -> Message:
    word = _word_for(dtype)
    body = {}
    for end, bound in (("low", low), ("high", high)):
        array = exact_array(bound, _DTYPES[word])
        items = array.tobytes() if word == "byte" else array.ravel().tolist()
        body[end] = {"shape": array.shape, "value": items}
    return {f"{word}_box": body}


def _with(message: Message, dtype: Any = None, **details: Any) -> Message:
    """Adds the details that say something. A dtype does, unless the message's field implies it."""
    [field] = message
    if dtype is not None and dtype != _DTYPES.get(field.partition("_")[0], np.int64):
        details["dtype"] = np.dtype(dtype).name
    given = {key: value for key, value in details.items() if value}
    return {**message, "details": given} if given else message


def from_space(space: Space[Any]) -> Message:
    match space:
        case NamedDiscrete():
            return {"named_discrete": {"name": space.names}}
        case spaces.Discrete() if space.start == 0:
            return _with({"discrete": {"n": int(space.n)}}, space.dtype)
        case spaces.Discrete():
            bounds = _bounds(int(space.start), int(space.start) + int(space.n) - 1)
            return _with({"int64_value": bounds}, space.dtype, kind="Discrete")
        case spaces.Box() if space.shape == ():
            return _with({f"{_scalar_word(space.dtype)}_value": _range_of(space)}, space.dtype)
        case spaces.Box():
            has_integers = space.low.dtype.kind != "f"
            return _with(
                _box_message(space.low, space.high, space.dtype),
                space.dtype,
                unbounded_below=has_integers and not space.bounded_below.any(),
                unbounded_above=has_integers and not space.bounded_above.any(),
            )
        case spaces.MultiDiscrete():
            box = _box_message(space.start, space.start + space.nvec - 1, space.dtype)
            return _with(box, space.dtype, kind="MultiDiscrete")
        case spaces.MultiBinary():
            box = _box_message(np.zeros(space.shape), np.ones(space.shape), space.dtype)
            return _with(box, space.dtype, kind="MultiBinary")
        case Text():
            return {"string_value": {"length_range": _bounds(space.min_length, space.max_length)}}
        case spaces.Text():
            text = from_space(Text(space.min_length, space.max_length))
            return _with(text, kind="Text", charset="".join(space.character_list))
        case Array():
            body = {
                "length_range": _bounds(space.min_length, space.max_length),
                "scalar_range": _range_of(space.element),
            }
            return _with({f"{_word_for(space.dtype)}_sequence": body}, space.dtype)
        case spaces.Tuple():
            return {"space_list": {"space": [from_space(each) for each in space.spaces]}}
        case spaces.OneOf():
            pair = spaces.Tuple([spaces.Discrete(len(space.spaces)), AnyOf(*space.spaces)])
            return _with(from_space(pair), kind="OneOf")
        case spaces.Graph():
            return _with(from_space(graph_parts(space)), kind="Graph")
        case AnyOf() if space.spaces:
            return {"space_union": {"space": [from_space(each) for each in space.spaces]}}
        case AnyOf():
            return {"any_value": {}}
        case spaces.Dict():
            keys = list(space.keys())
            items = [{"key": key, "value": from_space(space[key])} for key in keys]
            return _with({"space_dict": {"space": items}}, keys=keys != sorted(keys) and keys)
        case spaces.Sequence():
            sequence = {"space_sequence": {"space": from_space(space.feature_space)}}
            return _with(sequence, stack=space.stack)
    raise TypeError(f"the protocol has no space like {space!r}")
