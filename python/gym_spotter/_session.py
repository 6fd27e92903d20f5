"""Services that are written in Python."""

import abc
import sys
import traceback
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from gymnasium import Space

from gym_spotter import _wire
from gym_spotter._benchmark import Benchmark
from gym_spotter.spaces import NamedDiscrete

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(frozen=True)
class ActionResult:
    end_of_session: bool = False
    had_no_effect: bool = False
    new_action_space: Space[Any] | None = None


class ReplaceService(Exception):
    """Raise it in a Session whose process can no longer be trusted, as after a fault on the GPU.

    Spotter then replaces the service, and recovers its episodes.
    """

    __module__ = "gym_spotter"


class Session(abc.ABC):
    """One episode of compilation. Subclass it, and end the file with `MySession.serve()`.

    Each session is constructed with no arguments. Calls on one session never overlap, but
    different sessions run on different threads. An exception goes to the client as REJECTED, with
    its traceback, and the service lives on.
    """

    action_spaces: ClassVar[Mapping[str, Space[Any]]]
    """The action spaces, by name. The first is the default."""
    observation_spaces: ClassVar[Mapping[str, Space[Any]]]
    nondeterministic: ClassVar[Collection[str]] = ()
    """The observations, such as timings, that the same actions need not give again."""
    compiler_version: ClassVar[str] = ""

    # The runtime sets the next four attributes before it calls start().
    benchmark: Benchmark
    action_space_name: str
    working_dir: Path
    """A directory for scratch files. All sessions share it, and it goes when the service ends."""
    on_cuda: bool
    """Spotter has placed the service on a GPU, which it found to work."""

    def start(self) -> None:  # noqa: B027
        """Prepares the session. It is called before any of the methods below."""

    @abc.abstractmethod
    def apply(self, action: Any) -> ActionResult | None:
        """Takes an action. An action of a NamedDiscrete space arrives as its name."""

    @abc.abstractmethod
    def observe(self, name: str) -> Any: ...

    def fork(self) -> "Self | None":
        """Returns a copy, such as `copy.deepcopy(self)`. With None, clients fork by replaying."""
        return None

    def state_digest(self) -> str | bytes | None:
        """Returns a cheap value that identifies the state in any process, to verify recoveries."""
        return None

    def handle_parameter(self, key: str, value: str) -> str | None:
        """Returns the reply, or None for a key that the session does not know."""
        return None

    @classmethod
    def serve(cls, argv: Sequence[str] | None = None) -> NoReturn:
        """Serves until SIGTERM, and exits. `argv` has the runtime's flags, as `sys.argv` would."""
        # The import is here so that only services load the runtime.
        from gym_spotter import _service

        def start(uri: str, program: bytes, space: str, directory: str, on_cuda: bool) -> Adapter:
            session = cls()
            session.benchmark = Benchmark(uri, program or None)
            session.action_space_name = space
            session.working_dir = Path(directory)
            session.on_cuda = on_cuda
            session.start()
            return Adapter(session, cls.action_spaces[space])

        spaces = _declare(cls)
        # Buffered output would be lost in a crash.
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(line_buffering=True)
        sys.exit(_service.serve(argv or sys.argv, spaces, cls.compiler_version, start))


def _declare(kind: type[Session]) -> _wire.Message:
    missing = [*kind.__abstractmethods__]
    missing += [name for name in ("action_spaces", "observation_spaces") if not hasattr(kind, name)]
    if missing:
        raise TypeError(f"{kind.__name__} must define {' and '.join(sorted(missing))}")
    for name in set(kind.nondeterministic) - kind.observation_spaces.keys():
        raise TypeError(f"{kind.__name__}.nondeterministic has {name!r}, which is no observation")
    return {
        "action_space_list": [
            {"name": name, "space": _wire.from_space(space)}
            for name, space in kind.action_spaces.items()
        ],
        "observation_space_list": [
            {
                "name": name,
                "space": _wire.from_space(space),
                "deterministic": name not in kind.nondeterministic,
            }
            for name, space in kind.observation_spaces.items()
        ],
    }


@dataclass
class Adapter:
    """A started session, as _service calls it."""

    session: Session
    action_space: Space[Any]

    def apply(self, action: Any) -> tuple[bool, bool, _wire.Message | None]:
        if isinstance(self.action_space, NamedDiscrete):
            action = self.action_space.names[action]
        result = self.session.apply(action)
        if not isinstance(result, ActionResult | None):
            raise TypeError(f"apply() must return an ActionResult or None, not {result!r}")
        result = result or ActionResult()
        declared = None
        if result.new_action_space is not None:
            name = self.session.action_space_name
            declared = {"name": name, "space": _wire.from_space(result.new_action_space)}
            self.action_space = result.new_action_space
        return bool(result.end_of_session), bool(result.had_no_effect), declared

    def observe(self, name: str) -> _wire.Message:
        value, space = self.session.observe(name), self.session.observation_spaces[name]
        try:
            return _wire.to_event(value, space)
        except (TypeError, ValueError, KeyError, OverflowError) as error:
            raise TypeError(f"observe({name!r}) gave no value of {space}: {error}") from None

    def fork(self) -> "Adapter | None":
        copy = self.session.fork()
        return None if copy is None else Adapter(copy, self.action_space)

    def state_digest(self) -> str | bytes | None:
        return self.session.state_digest()

    def handle_parameter(self, key: str, value: str) -> bytes | None:
        reply = self.session.handle_parameter(key, value)
        return None if reply is None else str(reply).encode()


def describe(error: BaseException) -> bytes:
    """Formats an exception for _service, message first, since a summary shows only the start."""
    ours = str(Path(__file__).parent)
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)
    ]
    # A SyntaxError is formatted with its indented place and source before its message.
    lines = sorted(traceback.format_exception_only(error), key=lambda line: line.startswith(" "))
    if isinstance(error, ReplaceService):
        lines = [f"{str(error) or error.__context__ or 'it gave no reason'}\n"]
    return "".join(lines + traceback.format_list(frames)).rstrip().encode(errors="replace")
