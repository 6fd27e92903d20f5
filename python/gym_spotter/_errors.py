"""The exceptions. docs/errors.md gives each cause with its remedy."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gym_spotter import _core, _html
from gym_spotter._placement import Placement, placement_from

if TYPE_CHECKING:
    from gym_spotter._tune import TuneResult


class ServiceError(Exception):
    """Any failure. `str()` of it is for people, and its fields are for programs."""

    __module__ = "gym_spotter"

    phase: str = "NO_PHASE"
    """When the failure happened: PLACE, SPAWN, START, CALL or STOP."""
    cause: str = "NO_CAUSE"
    """The kind of failure, such as "CRASHED" or "MISSING_LIBRARY"."""
    summary: str = ""
    hint: str = ""
    exit_code: int | None = None
    signal: str | None = None
    """The signal that ended the service, such as "SIGSEGV"."""
    stack: str = ""
    stdout_tail: str = ""
    stderr_tail: str = ""
    logs: Sequence[tuple[str, str]] = ()
    """The path and the end of each of the service's log files."""
    command: Sequence[str] = ()
    placement: Placement | None = None
    method: str = ""
    benchmark: str = ""
    actions: Sequence[str] = ()
    """The episode's actions, up to and including those of the failed call."""
    retryable: bool = False
    attempts: Sequence["ServiceError"] = ()
    """The errors of the other attempts at the same start or call."""
    report: str = ""
    """The path of the crash report, if one was stored."""
    status_code: int = 0
    """The service's own gRPC status, if it answered with an error."""
    status_message: str = ""
    result: "TuneResult | None" = None
    """The best result so far, if this error ended a `tune`."""

    def _repr_html_(self) -> str:
        message = "" if self.status_message in self.summary else self.status_message
        parts = [
            _html.paragraph("hint", self.hint),
            _html.paragraph("cause", self.cause),
            # A message of several lines is a traceback or a compiler's output, and not prose.
            (_html.listing if "\n" in message.strip() else _html.paragraph)("message", message),
            _html.listing("stack", self.stack, show="first"),
            _html.listing("stdout", self.stdout_tail),
            _html.listing("stderr", self.stderr_tail),
            *(_html.listing(f"log {path}", tail) for path, tail in self.logs),
            _html.paragraph("actions", ", ".join(self.actions)),
            _html.listing("command", shlex.join(self.command)),
            _html.listing("report", self.report),
        ]
        return _html.frame(self.summary, parts, _html.RED)


class UsageError(ServiceError, ValueError):
    """USAGE: the caller's mistake, such as an action that does not exist."""


class RejectedError(ServiceError, ValueError):
    """REJECTED: the service refused the action, benchmark or parameter, and lives on."""


class ServiceTimeoutError(ServiceError, TimeoutError):
    """TIMED_OUT: the service did not start, answer or stop in time."""


class ProgramNotFoundError(ServiceError, FileNotFoundError):
    """PROGRAM_NOT_FOUND: the program to run does not exist."""


class NotExecutableError(ServiceError, PermissionError):
    """NOT_EXECUTABLE: the program exists, but cannot be executed."""


class UnreachableError(ServiceError, ConnectionError):
    """UNREACHABLE: nothing answers at the service's address."""


class OutOfMemoryError(ServiceError, MemoryError):
    """OUT_OF_MEMORY: the service, not Python, ran out of memory."""


class FallbackWarning(RuntimeWarning):
    """A service runs on the CPU for want of a GPU, or on a private Xvfb for want of a display."""

    __module__ = "gym_spotter"


_TYPES: dict[str, type[ServiceError]] = {
    "USAGE": UsageError,
    "REJECTED": RejectedError,
    "TIMED_OUT": ServiceTimeoutError,
    "PROGRAM_NOT_FOUND": ProgramNotFoundError,
    "NOT_EXECUTABLE": NotExecutableError,
    "UNREACHABLE": UnreachableError,
    "OUT_OF_MEMORY": OutOfMemoryError,
}
for _type in _TYPES.values():
    _type.__module__ = "gym_spotter"


def from_fields(fields: dict[str, Any], text: str) -> ServiceError:
    """Builds an exception for _core, from a ServiceError message and its rendered text."""
    error = _TYPES.get(fields["cause"], ServiceError)(text.rstrip("\n"))
    vars(error).update(fields)
    error.logs = [(log["path"], log["tail"]) for log in fields["logs"]]
    error.attempts = [from_fields(each, each["summary"]) for each in fields["attempts"]]
    if "placement" in fields:
        error.placement = placement_from(fields["placement"])
    return error


def usage_error(summary: str, hint: str = "") -> ServiceError:
    return _core.new_error("USAGE", summary, hint)


def unknown_choice(kind: str, name: object, choices: Sequence[str]) -> ServiceError:
    return usage_error(f"there is no {kind} {name!r}", f"Choose from: {', '.join(choices)}")
