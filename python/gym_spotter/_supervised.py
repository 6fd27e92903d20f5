"""What the environments of `make` and of `isolate` have in common."""

from typing import TYPE_CHECKING, Any

import gymnasium

from gym_spotter import _core
from gym_spotter._errors import ServiceError, unknown_choice
from gym_spotter._placement import Placement, placement_from

if TYPE_CHECKING:
    from typing_extensions import Self


def truncates(on_failure: str) -> bool:
    if on_failure not in ("raise", "truncate"):
        raise unknown_choice("on_failure", on_failure, ["raise", "truncate"])
    return on_failure == "truncate"


class SupervisedEnv(gymnasium.Env[Any, Any]):
    """A Gymnasium environment whose steps run in a service that _core supervises."""

    def __init__(self, core: _core.Environment, truncate: bool) -> None:
        self._core = core
        self._truncate = truncate

    @property
    def placement(self) -> Placement:
        return placement_from(self._core.placement())

    @property
    def pid(self) -> int:
        """The latest service's process id, or 0 for an attached service or after `close`."""
        return self._core.pid()

    @property
    def recoveries(self) -> int:
        return self._core.recoveries()

    def __enter__(self) -> "Self":
        return self

    def _should_truncate(self, error: ServiceError) -> bool:
        """Whether a failed step truncates the episode. The caller's own mistakes always raise."""
        return self._truncate and error.cause not in ("USAGE", "CLOSED")
