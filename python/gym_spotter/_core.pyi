"""The C++ library. Messages are dicts, keyed by field name. Every wait releases the GIL."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from gym_spotter._benchmark import Benchmark
from gym_spotter._errors import ServiceError

Message: TypeAlias = dict[str, Any]
# The arguments of Benchmark's constructor.
BenchmarkFields: TypeAlias = tuple[str, bytes | None, tuple[tuple[str, bytes], ...]]
# Gymnasium's five results, then had no effect, the action space changed, and the recovery.
StepResult: TypeAlias = tuple[Any, float, bool, bool, dict[str, Any], bool, bool, int]
# The labels and values that the command prints.
Rows: TypeAlias = tuple[tuple[str, str], ...]
# The command's output in three forms: JSON, text and rows.
Summary: TypeAlias = tuple[str, str, Rows]

version: str

class Event:
    """A spotter::Event. native/events.h says which values it takes."""

    def __init__(self, value: Any, /) -> None: ...
    def value(self) -> Any: ...
    def fields(self) -> Message: ...

class Environment:
    """A spotter::Environment. An action is an index, a name, an Event or its fields."""

    @staticmethod
    def make(options: dict[str, Any], choices: dict[str, Any], /) -> Environment: ...
    def reset(self, choices: dict[str, Any], /) -> Any: ...
    def step(self, actions: Iterable[Any], timeout: float | None, /) -> StepResult: ...
    def step_and_observe(
        self, actions: Iterable[Any], names: Iterable[str], seconds: float, /
    ) -> tuple[list[Any], bool, bool, bool]:
        """Returns the named observations, done, had no effect, and the action space changed.

        The step is cancelled with TIMED_OUT after `seconds`.
        """

    def start_step(self, actions: Iterable[Any], timeout: float | None, ready_fd: int, /) -> None:
        """Steps in the background, and then writes a byte to the descriptor."""

    def finish_step(self, cancel: bool, /) -> StepResult: ...
    def observe_within(self, name: str, timeout: float | None, /) -> Any: ...
    def observe(self, name: str, /) -> Any: ...
    def reward(self, name: str, /) -> float: ...
    def fork(self, own_process: bool, /) -> Environment: ...
    def send_parameter(self, key: str, value: str, every_episode: bool, /) -> str: ...
    def restore(self, snapshot: dict[str, Any], /) -> StepResult:
        """Takes any of EpisodeSnapshot's fields, with `steps` (see journal()) for `calls`."""

    def undo_step(self) -> None: ...
    def close(self) -> None:
        """Cancels a call in flight. Does nothing in a forked child."""

    def pid(self) -> int: ...
    def resets(self) -> int:
        """How many calls of reset() have succeeded."""

    def episode_reward(self) -> float: ...
    def actions_since(self, count: int, /) -> list[Any]:
        """The episode's actions after the first `count`, as indices or other values."""

    def journal(self) -> list[list[str | int | Message] | tuple[str, str]]:
        """The episode in order: (key, value) parameters, and lists of actions from one space."""

    def fingerprints(self) -> dict[str, int]:
        """Hashes of the present state's observations, by name. The key "" has its digest's."""

    def parameters_at_reset(self) -> int: ...
    def kept_parameters(self) -> dict[str, str]: ...
    def start_fields(self) -> dict[str, Any]:
        """EpisodeSnapshot's `seed`, `options`, `seed_generator` and `default_reward`."""

    def reset_info(self) -> dict[str, Any]: ...
    def traits(self) -> Message: ...
    def recoveries(self) -> int: ...
    def placement(self) -> Message: ...
    def benchmark(self) -> BenchmarkFields: ...
    def spaces(self) -> Message: ...
    def action_space(self) -> Message: ...
    def action_aliases(self) -> dict[str, str]:
        """The present name of each action that has been renamed."""

    def compiler_version(self) -> str: ...
    def first_action_space(self) -> str:
        """The name of the action space that episodes start in."""

    def rewards(self) -> dict[str, str]:
        """Maps each reward's name to the observation that it is computed from."""

    def selection(self) -> tuple[int, str | None, str | None]:
        """A number that changes with spaces(), and the selected observation and reward."""

class Pool:
    """A spotter::Pool. Outcomes are appended to `inbox` as (slot, outcome) pairs."""

    @staticmethod
    def make(
        options: dict[str, Any], choices: dict[str, Any], size: int, spares: int, /
    ) -> Pool: ...
    def slots(self) -> tuple[Environment, ...]: ...
    def send(self, slot: int, action: Any, timeout: float | None, /) -> None: ...
    def send_reset(self, slot: int, choices: dict[str, Any], /) -> None: ...
    def set_foreground(self, wanted: bool, /) -> None:
        """See internal::SetForeground()."""

    def receive(
        self, count: int, seconds: float, inbox: list[tuple[int, StepResult | ServiceError]], /
    ) -> None:
        """Waits for 25 ms at most, unless the pool is in the foreground."""

    def cancel(self, inbox: list[tuple[int, StepResult | ServiceError]], /) -> None:
        """Ends and receives every call that is outstanding."""

    def close(self) -> None: ...

class UriList:
    """A spotter::UriList."""

    def size(self) -> int: ...
    def slice(self, first: int, count: int, /) -> list[str]: ...

class Dataset:
    """A spotter::Dataset."""

    @staticmethod
    def list() -> Sequence[Dataset]: ...
    @staticmethod
    def find(name: str, /) -> Dataset: ...
    def name(self) -> str: ...
    def description(self) -> str: ...
    def license(self) -> str: ...
    def replaced_by(self) -> str: ...
    def directory(self) -> str: ...
    def is_installed(self) -> bool: ...
    def list_uris(self) -> UriList: ...
    def read(self, uri: str, /) -> tuple[str, bytes, bool]:
        """Returns the path and the bytes of a program's file, and whether it has arguments."""

def fetch(name: str, on_progress: Callable[[str], object] | None, /) -> str: ...
def site_data() -> str: ...
def compiler_gym_install() -> tuple[str, str, str]:
    """Where `fetch` puts CompilerGym's package, LLVM 10's tools and Csmith."""

def llvm_features() -> tuple[list[str], list[str]]:
    """The names of the features of InstCount and of Autophase."""

def inst2vec_statements(ir: str, /) -> list[str]: ...
def inst2vec_vocabulary() -> tuple[list[str], bytes]:
    """Returns the statements by index, and their embeddings as float32."""

def looks_like_uri(text: str, /) -> bool: ...
def read_benchmark(
    paths: Iterable[str],
    flags: Iterable[str],
    args: Iterable[str],
    stdin: bytes,
    inputs: Iterable[str],
    /,
) -> BenchmarkFields: ...
def read_uri(uri: str, /) -> BenchmarkFields: ...
def read_benchmarks(
    directory: str | os.PathLike[str], flags: Iterable[str], /
) -> list[BenchmarkFields]: ...
def path_of(uri: str, /) -> str:
    """Returns "" if the URI is not a file's."""

def with_headers(benchmark: Benchmark, /) -> BenchmarkFields: ...
def check_output(path: str | os.PathLike[str], benchmark: Benchmark | None, /) -> None: ...
def doctor() -> Summary: ...
def test_gpu() -> Summary: ...
def reduce(
    report: str, output: str, seconds: float, trust: bool, on_progress: Callable[[str], object], /
) -> Summary: ...
def tune(
    options: dict[str, Any],
    benchmark: Benchmark | None,
    on_progress: Callable[[float, int, float, float], object],
    /,
) -> tuple[Summary, BaseException | None]:
    """Returns the summary, and the exception that ended the search early, if any."""

def event_value(event: Message, /) -> Any: ...
def is_failure(verdict: str, /) -> bool: ...
def use_python(executable: str, path: Iterable[str], /) -> None:
    """Tells the C++ registry whose packages to search."""

def environments() -> dict[str, bool]:
    """Whether each id in the C++ registry is deterministic. Malformed manifests' ids are there."""

def is_built_in(environment: str, /) -> bool: ...
def is_deterministic(environment: str, other_ids: Iterable[str], /) -> bool:
    """Raises if the id is unknown or its manifest is malformed. The error offers `other_ids`."""

def new_error(cause: str, summary: str, hint: str, /) -> ServiceError: ...
