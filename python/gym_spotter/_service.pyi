"""The C++ runtime for services."""

from collections.abc import Callable, Iterable
from typing import Any

from gym_spotter._session import Adapter

def serve(
    argv: Iterable[str],
    spaces: dict[str, Any],
    compiler_version: str,
    traits: dict[str, Any],
    start: Callable[[str, bytes, str, str, bool, int, dict[str, Any]], Adapter],
    as_template: bool,
    /,
) -> int:
    """Serves until SIGTERM, and returns the exit code.

    `start` gets the benchmark's URI and program, the action space's name, the working directory,
    whether the service is on CUDA, and the seed and options.
    """

def checksum(observation: bytearray, outcome: bytes, earlier: int, /) -> int:
    """Continues the 64-bit checksum `earlier`."""
