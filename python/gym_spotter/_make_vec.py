"""`make_vec`, which chooses between a vector of services and one of isolated environments."""

from typing import TYPE_CHECKING, Any, overload

from gym_spotter._errors import usage_error
from gym_spotter._isolate import Recipe, is_for_gymnasium
from gym_spotter._isolated_vector import IsolatedVectorEnv
from gym_spotter._options import check_count, resolve
from gym_spotter._slots import PoolSlots
from gym_spotter._vector import VectorEnv, VectorOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


@overload
def make_vec(
    environment: str | None = None,
    num_envs: int = 1,
    *,
    spares: int = 0,
    **options: "Unpack[VectorOptions]",
) -> VectorEnv: ...
@overload
def make_vec(
    environment: Recipe, num_envs: int = 1, *, spares: int = 0, **options: Any
) -> VectorEnv: ...
def make_vec(  # type: ignore[misc]
    environment: Recipe | None = None,
    num_envs: int = 1,
    *,
    spares: int = 0,
    **options: "Unpack[VectorOptions]",
) -> VectorEnv:
    """Starts `num_envs` services in parallel, and returns a `gymnasium.vector.VectorEnv` on them.

    `spares` further services stand ready, so that a recovery need not wait for a start. A function,
    or an id of Gymnasium's, is run as `isolate` runs it, and takes its keywords.
    """
    size, spares = check_count("num_envs", num_envs), check_count("spares", spares, least=0)
    if isinstance(environment, list | tuple):
        raise usage_error(
            "make_vec() takes one id or function, and not a list", "Give the count as num_envs=."
        )
    if environment is not None and (
        not isinstance(environment, str) or is_for_gymnasium(environment)
    ):
        return IsolatedVectorEnv(environment, size, spares, dict(options))
    resolved = resolve(environment, options, VectorOptions)
    return VectorEnv(size, resolved, lambda each: PoolSlots(each, size, spares))
