"""Converts values between the types of their spaces and the fewer types that the protocol has."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import iterate

from gym_spotter import _core
from gym_spotter._batch import batch_observations
from gym_spotter._errors import usage_error
from gym_spotter._wire import exact_array, graph_parts, wire_dtype
from gym_spotter.spaces import AnyOf, Array, Text

# The exceptions that say that a value does not have the form of its space.
MISFITS = (TypeError, ValueError, LookupError, AttributeError, OverflowError)

Conversion = Callable[[Any], Any]


def _untyped_to_wire(value: Any) -> Any:
    match value:
        case str():
            return value
        case bytes():
            return exact_array(value, np.uint8)
        case Mapping():
            return {key: _untyped_to_wire(item) for key, item in value.items()}
        case list() | tuple():
            return tuple(map(_untyped_to_wire, value))
    array = exact_array(value, wire_dtype(np.asarray(value).dtype))
    return array if array.ndim else array.item()


def to_wire(value: Any, space: Space[Any]) -> Any:
    """Returns `value` in the protocol's types, for _core.Event. Raises one of MISFITS."""
    match space:
        case spaces.Discrete():
            return operator.index(value)
        case spaces.Box() if space.shape == ():
            number = exact_array(value, space.dtype).item()
            return np.float32(number) if space.dtype == np.float32 else number
        case spaces.Box() | spaces.MultiDiscrete() | spaces.MultiBinary() | Array():
            array = exact_array(value, space.dtype)
            if space.shape and array.shape != space.shape and not isinstance(value, bytes):
                raise ValueError(f"its shape is {array.shape}")
            return array.astype(wire_dtype(space.dtype), copy=False)
        case Text() | spaces.Text() if isinstance(value, str):
            return value
        case spaces.Tuple():
            return tuple(to_wire(*pair) for pair in zip(value, space.spaces, strict=True))
        case spaces.Sequence():
            items = iterate(space.stacked_feature_space, value) if space.stack else value
            return tuple(to_wire(item, space.feature_space) for item in items)
        case spaces.Dict():
            return {key: _field_to_wire(key, value, space) for key in value}
        case spaces.OneOf():
            return operator.index(value[0]), to_wire(value[1], space.spaces[value[0]])
        case spaces.Graph():
            parts = graph_parts(space)
            return to_wire([() if each is None else each for each in value][: len(parts)], parts)
        case AnyOf() if space.spaces:
            for choice in space.spaces:
                if value in choice:
                    return to_wire(value, choice)
            raise ValueError("it lies in none of the spaces")
        case AnyOf():
            return _untyped_to_wire(value)
    raise TypeError(f"it is of type {type(value).__name__}")


def _field_to_wire(key: str, value: Any, space: spaces.Dict) -> Any:
    try:
        return to_wire(value[key], space[key])
    except MISFITS as error:
        raise ValueError(f"at the key {key!r}, {error}") from None


def _unchanged(value: Any) -> Any:
    return value


def _from_wire_graph(space: spaces.Graph) -> Conversion:
    convert = from_wire(graph_parts(space))

    def build(value: Any) -> spaces.GraphInstance:
        nodes, *edges = convert(value)
        return spaces.GraphInstance(nodes, *(edges if edges and len(edges[0]) else (None, None)))

    return build


def _from_wire_union(space: AnyOf) -> Conversion:
    choices = [(choice, from_wire(choice)) for choice in space.spaces]

    def choose(value: Any) -> Any:
        for choice, convert in choices:
            try:
                if (converted := convert(value)) in choice:
                    return converted
            except MISFITS:
                continue
        return value

    return choose if any(convert is not _unchanged for _, convert in choices) else _unchanged


def from_wire(space: Space[Any]) -> Conversion:
    """Returns the reverse of `to_wire`. It is a function, so that a caller can build it once."""
    match space:
        case spaces.Box() | spaces.MultiDiscrete() | spaces.MultiBinary() | Array():
            if space.shape != () and space.dtype != wire_dtype(space.dtype):
                return lambda array: exact_array(array, space.dtype)
        case spaces.Tuple():
            parts = [from_wire(part) for part in space.spaces]
            if any(part is not _unchanged for part in parts):
                return lambda items: tuple(f(item) for f, item in zip(parts, items, strict=True))
        case spaces.Dict():
            fields = {key: from_wire(part) for key, part in space.items()}
            if list(fields) != sorted(fields) or any(f is not _unchanged for f in fields.values()):
                return lambda items: {k: f(items[k]) for k, f in fields.items() if k in items}
        case spaces.Sequence():
            each = from_wire(space.feature_space)
            if space.stack:
                return lambda items: batch_observations(space.feature_space, [*map(each, items)])
            if each is not _unchanged:
                return lambda items: tuple(map(each, items))
        case spaces.OneOf():
            choices = [from_wire(choice) for choice in space.spaces]
            return lambda pair: (np.int64(pair[0]), choices[pair[0]](pair[1]))
        case spaces.Graph():
            return _from_wire_graph(space)
        case AnyOf():
            return _from_wire_union(space)
    return _unchanged


def as_list(actions: Iterable[Any]) -> list[Any]:
    if isinstance(actions, str) or not hasattr(actions, "__iter__"):
        raise usage_error(f"multistep() takes a list of actions, not {actions!r}")
    return list(actions)


def encode(space: Space[Any], actions: Iterable[Any]) -> list[Any]:
    """Converts actions for _core. Indices and names pass unchanged, since _core checks them."""
    actions = as_list(actions)
    if isinstance(space, spaces.Discrete) and space.start == 0:
        return actions
    # Gymnasium's Text has only letters and digits by default, which few services really mean.
    bounds = Text(space.min_length, space.max_length) if isinstance(space, spaces.Text) else space
    events, decode = [], from_wire(space)
    for action in actions:
        try:
            events.append(_core.Event(to_wire(action, space)))
            if decode(events[-1].value()) not in bounds:
                raise ValueError("it is out of bounds")
        except MISFITS as error:
            raise usage_error(f"{action!r} is no action of {space}: {error}") from None
    return events
