"""Lays several transitions out as Gymnasium's vector environments do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import NDArray

from gym_spotter._env import Transition

Batch = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]


def batch_observations(space: Space[Any], observations: Sequence[Any]) -> Any:
    # np.array() is several times faster than Gymnasium's concatenate().
    if observations and isinstance(space, spaces.Box | spaces.Discrete):
        return np.array(observations, space.dtype)
    empty: Any = create_empty_array(space, len(observations))
    if not observations:
        return () if empty is None else empty
    return concatenate(space, observations, empty)


def _batch_infos(infos: Sequence[dict[str, Any]]) -> dict[str, Any]:
    batch: dict[str, Any] = {}
    for key in {key: None for info in infos for key in info}:
        if key == "final_info":
            batch[key] = _batch_infos([info.get(key, {}) for info in infos])
        elif key in ("action_had_no_effect", "new_action_space"):
            batch[key] = np.array([info.get(key, False) for info in infos])
        else:
            batch[key] = np.fromiter((info.get(key) for info in infos), object, len(infos))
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
        _batch_infos(infos),
    )
