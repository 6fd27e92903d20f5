"""The C++ runtime for services."""

from collections.abc import Callable, Iterable
from typing import Any

from gym_spotter._session import Adapter

def serve(
    argv: Iterable[str],
    spaces: dict[str, Any],
    compiler_version: str,
    start: Callable[[str, bytes, str, str, bool], Adapter],
    /,
) -> int:
    """Serves until SIGTERM, and returns the exit code.

    `start` gets the benchmark's URI and program, the action space's name, the working directory,
    and whether the service is on CUDA.
    """
