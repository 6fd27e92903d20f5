"""Saved states, and their format."""

import base64
import json
import os
import secrets
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gym_spotter import _core
from gym_spotter._benchmark import Benchmark
from gym_spotter._errors import usage_error

_FORMAT = "spotter-state"
_VERSION = 3


class Parameter(NamedTuple):
    key: str
    value: str


# An action is stored as its name if it has one, or else as its index, or else as its Event.
Step = Parameter | list[str | int | dict[str, Any]]


def steps_from(journal: Iterable[list[Any] | tuple[str, str]], cuts: Container[int]) -> list[Step]:
    """Converts _core's journal, and splits its lists after each count of actions in `cuts`."""
    steps: list[Step] = []
    taken = 0
    for entry in journal:
        if isinstance(entry, tuple):
            steps.append(Parameter(*entry))
            continue
        batch: list[Any] = []
        for action in entry:
            if not batch or taken in cuts:
                steps.append(batch := [])
            batch.append(action)
            taken += 1
    return steps


def actions_in(steps: list[Step]) -> list[Any]:
    return [
        _core.event_value(action) if isinstance(action, dict) else action
        for step in steps
        if isinstance(step, list)
        for action in step
    ]


@dataclass(frozen=True)
class State:
    """All that leads to one point of an episode, the benchmark's bytes included."""

    benchmark: Benchmark
    action_space: str
    steps: list[Step]
    """Parameters, and lists of actions that can be taken by one `multistep`."""
    reward_space: str | None
    reward: float
    """The sum of the episode's rewards so far."""
    compiler: str = field(default="", compare=False)
    """The compiler's name and version. It is empty if that is not known."""
    seed: int | None = field(default=None, compare=False)
    """The episode's seed, whether given or drawn. It is None if the service takes no seed."""
    options: dict[str, Any] = field(default_factory=dict, compare=False)
    """The options that `reset` sent to the service."""

    def __setstate__(self, fields: dict[str, Any]) -> None:
        # A pickle from before version 3 has no options.
        vars(self).update({"options": {}} | fields)

    @property
    def actions(self) -> list[Any]:
        return actions_in(self.steps)

    def to_json(self) -> str:
        document = {
            "format": _FORMAT,
            "version": _VERSION,
            "compiler": self.compiler,
            "seed": self.seed,
            "options": [
                {"name": name, "event": _core.Event(value).fields()}
                for name, value in self.options.items()
            ],
            "action_space": self.action_space,
            "reward_space": self.reward_space,
            "reward": self.reward,
            "steps": [
                step._asdict() if isinstance(step, Parameter) else {"actions": step}
                for step in self.steps
            ],
            "benchmark": {
                "uri": self.benchmark.uri,
                "program": self.benchmark.program,
                "headers": [{"path": path, "text": text} for path, text in self.benchmark.headers],
            },
        }
        return json.dumps(document, indent=1, default=_encode_bytes) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> "State":
        return _parse(text, "that")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON. If that fails, a file that was there stays as it was."""
        target = Path(path).resolve()
        draft = target.with_name(f".spotter-{secrets.token_hex(8)}")
        try:
            draft.write_text(self.to_json(), "ascii")
            draft.replace(target)
        except OSError as error:
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            draft.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "State":
        return _parse(Path(path).read_bytes(), os.fspath(path))


@dataclass(frozen=True)
class Validation:
    """What `Env.validate` found. It is true if there is no problem."""

    problems: tuple[str, ...]
    checks: tuple[str, ...]
    """The checks that passed."""

    def __bool__(self) -> bool:
        return not self.problems


def _encode_bytes(value: bytes) -> dict[str, str]:
    return {"base64": base64.b64encode(value).decode()}


def _decode_bytes(value: dict[str, Any]) -> Any:
    return base64.b64decode(value["base64"], validate=True) if "base64" in value else value


def _field(holder: Any, name: str, kind: Any) -> Any:
    if not isinstance(holder, dict) or name not in holder or not isinstance(holder[name], kind):
        raise ValueError(f'its "{name}" is missing or of the wrong type')
    return holder[name]


def _read_step(step: Any) -> Step:
    if isinstance(step, dict) and "key" in step:
        return Parameter(_field(step, "key", str), _field(step, "value", str))
    actions: list[Any] = _field(step, "actions", list)
    if not all(isinstance(action, str | int | dict) for action in actions):
        raise ValueError("an action is not a name, an index or an event")
    # Converting the events raises if one is malformed.
    actions_in([actions])
    return actions


def _parse(text: str | bytes, name: str) -> State:
    try:
        document = json.loads(text, object_hook=_decode_bytes)
        if _field(document, "format", str) != _FORMAT:
            raise ValueError(f'its "format" is not "{_FORMAT}"')
        if (version := _field(document, "version", int)) not in range(1, _VERSION + 1):
            raise ValueError(f"it has version {version}, which needs a newer gym-spotter")
        benchmark = _field(document, "benchmark", dict)
        headers = _field(benchmark, "headers", list)
        options = _field(document, "options", list) if version > 2 else []
        return State(
            Benchmark(
                _field(benchmark, "uri", str),
                _field(benchmark, "program", bytes | None),
                tuple((_field(each, "path", str), _field(each, "text", bytes)) for each in headers),
            ),
            _field(document, "action_space", str),
            [_read_step(step) for step in _field(document, "steps", list)],
            _field(document, "reward_space", str | None),
            float(_field(document, "reward", int | float)),
            _field(document, "compiler", str) if version > 1 else "",
            _field(document, "seed", int | None) if version > 2 else None,
            {
                _field(each, "name", str): _core.event_value(_field(each, "event", dict))
                for each in options
            },
        )
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise usage_error(f"cannot read {name} as a saved state: {error}") from None
