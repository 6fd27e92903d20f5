"""Services that are written in Python."""

import abc
import gc
import sys
import traceback
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from gymnasium import Space

from gym_spotter import _values, _wire
from gym_spotter._benchmark import Benchmark
from gym_spotter.spaces import NamedDiscrete

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(frozen=True)
class ActionResult:
    """What `Session.apply` says of an action. Every field may be left out."""

    end_of_session: bool = False
    """CompilerGym's name for `terminated`. Either ends the episode."""
    had_no_effect: bool = False
    new_action_space: Space[Any] | None = None
    _: KW_ONLY
    reward: float | None = None
    """The client's step returns this reward, unless the client has selected a reward space."""
    terminated: bool = False
    truncated: bool = False
    info: Mapping[str, Any] | None = None
    """A value is None, a number, text, bytes, a numeric array, or a list, tuple or dict of them."""
    replace_service: bool = False
    """This result is good, but the process may be spoilt. Spotter replaces it after the answer."""


class ReplaceService(Exception):
    """Raise it in a Session whose process can no longer be trusted, as after a fault on the GPU.

    Spotter then replaces the service, and recovers its episodes.
    """

    __module__ = "gym_spotter"


class Session(abc.ABC):
    """One episode of compilation. Subclass it, and end the file with `MySession.serve()`.

    Each session is constructed with no arguments. All its calls run on one thread, and
    different sessions run on different threads. An exception goes to the client as REJECTED, with
    its traceback, and the service lives on.
    """

    action_spaces: ClassVar[Mapping[str, Space[Any]]]
    """The action spaces, by name. The first is the default."""
    observation_spaces: ClassVar[Mapping[str, Space[Any]]]
    nondeterministic: ClassVar[Collection[str]] = ()
    """The observations, such as timings, that the same actions need not give again."""
    compiler_version: ClassVar[str] = ""

    default_observation: ClassVar[str] = ""
    """The observation that a client gets if it names none."""
    independent_steps: ClassVar[bool] = False
    """No step depends on those before it. Nothing is then replayed, and a crash is not retried."""
    on_main_thread: ClassVar[bool] = False
    """All sessions take turns on the main thread, as `signal` and some simulators need."""

    _template_is_optional: ClassVar[bool] = False

    # The runtime sets the next six attributes before it calls start().
    seed: int
    """The seed of the client's reset, or one that it drew. Draw all random numbers from it."""
    options: dict[str, Any]
    benchmark: Benchmark
    action_space_name: str
    working_dir: Path
    """A directory for scratch files. All sessions share it, and it goes when the service ends."""
    on_cuda: bool
    """Spotter has placed the service on a GPU, which it found to work."""

    def start(self) -> Mapping[str, Any] | None:
        """Prepares the session, before any method below. It may return the reset's `info`."""
        return None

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

    def _spotter_adapter(self, info: object) -> "Adapter":
        actions = type(self).action_spaces[self.action_space_name]
        return Adapter(self, actions, info if isinstance(info, Mapping) else None)

    @classmethod
    def serve(cls, argv: Sequence[str] | None = None, *, template: bool = False) -> NoReturn:
        """Serves until SIGTERM, and exits. `argv` has the runtime's flags, as `sys.argv` would.

        With `template`, Spotter forks this process for each start, so that the code before this
        call runs only once. That code must not start a thread or initialise CUDA.
        """
        # The import is here so that only services load the runtime.
        from gym_spotter import _service

        def start(
            uri: str,
            program: bytes,
            space: str,
            directory: str,
            on_cuda: bool,
            seed: int,
            options: dict[str, Any],
        ) -> Adapter:
            session = cls()
            session.benchmark = Benchmark(uri, program or None)
            session.action_space_name = space
            session.working_dir = Path(directory)
            session.on_cuda = on_cuda
            # A subclass keeps its own attribute of either name, such as a method seed().
            for name, value in (("seed", seed), ("options", options)):
                if not hasattr(session, name):
                    setattr(session, name, value)
            return session._spotter_adapter(session.start())

        spaces = _declare(cls)
        traits = {
            "independent_steps": bool(cls.independent_steps),
            "on_main_thread": bool(cls.on_main_thread),
            "template_is_optional": cls._template_is_optional,
            "default_observation": cls.default_observation,
        }
        # Buffered output would be lost in a crash.
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(line_buffering=True)
        if template:
            # A collection in a forked service would otherwise copy every page of the imports.
            gc.freeze()
        sys.exit(
            _service.serve(
                argv or sys.argv, spaces, cls.compiler_version, traits, start, bool(template)
            )
        )


def _declare(kind: type[Session]) -> _wire.Message:
    missing = [*kind.__abstractmethods__]
    missing += [name for name in ("action_spaces", "observation_spaces") if not hasattr(kind, name)]
    if missing:
        raise TypeError(f"{kind.__name__} must define {' and '.join(sorted(missing))}")
    for name in ("action_spaces", "observation_spaces"):
        if isinstance(getattr(kind, name), Space) and not isinstance(getattr(kind, name), Mapping):
            raise TypeError(f'{kind.__name__}.{name} takes a dict, such as {{"default": space}}')
    for name in set(kind.nondeterministic) - kind.observation_spaces.keys():
        raise TypeError(f"{kind.__name__}.nondeterministic has {name!r}, which is no observation")
    if (name := kind.default_observation) and name not in kind.observation_spaces:
        raise TypeError(f"{kind.__name__}.default_observation is {name!r}, which is no observation")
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


class Adapter:
    """A started session, as _service calls it."""

    def __init__(
        self, session: Session, actions: Space[Any], start_info: Mapping[str, Any] | None = None
    ) -> None:
        self.session = session
        self.start_info = start_info
        self._use_actions(actions)

    def _use_actions(self, space: Space[Any]) -> None:
        self.action_space = space
        named = isinstance(space, NamedDiscrete) and space.names.__getitem__
        self._from_wire: _values.Conversion = named or _values.from_wire(space)

    def apply(self, action: Any) -> tuple[Any, ...] | None:
        """Returns the fields of the C++ ActionResult in their order, or None for the defaults."""
        result = self.session.apply(self._from_wire(action))
        if result is None:
            return None
        if not isinstance(result, ActionResult):
            raise TypeError(f"apply() must return an ActionResult or None, not {result!r}")
        try:
            reward = None if result.reward is None else float(result.reward)
        except (TypeError, ValueError):
            raise TypeError(f"the reward must be one number, not {result.reward!r}") from None
        declared = None
        if result.new_action_space is not None:
            name = self.session.action_space_name
            declared = {"name": name, "space": _wire.from_space(result.new_action_space)}
            self._use_actions(result.new_action_space)
        return (
            bool(result.end_of_session or result.terminated),
            bool(result.had_no_effect),
            declared,
            reward,
            bool(result.truncated),
            result.info,
            bool(result.replace_service),
        )

    def observe(self, name: str) -> Any:
        value, space = self.session.observe(name), self.session.observation_spaces[name]
        try:
            return _values.to_wire(value, space)
        except _values.MISFITS as error:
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
