"""Lays several transitions out as Gymnasium's vector environments do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import NDArray

Transition = tuple[Any, float, bool, bool, dict[str, Any]]
Batch = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]

_ARRAY_SPACES = (spaces.Box, spaces.Discrete)


def batch_observations(space: Space[Any], observations: Sequence[Any]) -> Any:
    # np.array() is several times faster than Gymnasium's concatenate().
    if observations and isinstance(space, _ARRAY_SPACES):
        return np.array(observations, space.dtype)
    empty: Any = create_empty_array(space, len(observations))
    if not observations:
        return () if empty is None else empty
    return concatenate(space, observations, empty)


def _batch_column(key: str, infos: Sequence[dict[str, Any]]) -> Any:
    values = [info[key] for info in infos if key in info]
    # Gymnasium leaves final observations unbatched.
    if key != "final_obs":
        if all(isinstance(value, dict) for value in values):
            return batch_infos([info.get(key, {}) for info in infos])
        if all(isinstance(value, int | float | np.number | np.bool_) for value in values) or all(
            isinstance(value, np.ndarray) and value.shape == values[0].shape for value in values
        ):
            given = np.array(values)
            if len(values) == len(infos):
                return given
            column = np.zeros((len(infos), *given.shape[1:]), given.dtype)
            column[[key in info for info in infos]] = given
            return column
    return np.fromiter((info.get(key) for info in infos), object, len(infos))


def batch_infos(infos: Sequence[dict[str, Any]]) -> dict[str, Any]:
    batch: dict[str, Any] = {}
    if not any(infos):
        return batch
    for key in {key: None for info in infos for key in info}:
        batch[key] = _batch_column(key, infos)
        batch[f"_{key}"] = np.array([key in info for info in infos])
    return batch


def batch_transitions(space: Space[Any], transitions: Sequence[Transition]) -> Batch:
    observations, rewards, terminated, truncated, infos = (
        zip(*transitions, strict=True) if transitions else [()] * 5
    )
    return (
        batch_observations(space, observations),
        np.array(rewards, np.float64),
        np.array(terminated, np.bool_),
        np.array(truncated, np.bool_),
        batch_infos(infos),
    )
