"""The keywords that `make`, `make_vec`, `tune` and `register` share, and the registered ids."""

import contextlib
import difflib
import os
import site
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

import gymnasium
import numpy as np

from gym_spotter import _core
from gym_spotter._benchmark import BenchmarkLike, CompilerFlags, absolute, is_path, split_flags
from gym_spotter._errors import UsageError, usage_error
from gym_spotter._views import Reward


class ServiceOptions(TypedDict, total=False):
    """What to run, and how. Times are in seconds and sizes in bytes. See docs/python.md."""

    command: Sequence[str | os.PathLike[str]]
    connect: str
    directory: str | os.PathLike[str]
    variables: Mapping[str, str | None]
    log_files: Sequence[str | os.PathLike[str]]
    compiler: str | int
    benchmark: BenchmarkLike
    cflags: CompilerFlags
    action_space: str
    minimize: str
    maximize: str
    optimize_for: Literal["size", "speed"]

    device: Literal["auto", "cpu", "cuda"]
    gpu_use: Literal["unknown", "on-demand", "never"]
    gpus: int | float
    gpu_memory: int
    exclusive: bool
    cpus: int | float
    """`cpus` and `gpus` are whole numbers, except under Ray."""
    pin: bool
    display: bool
    when_full: Literal["fall-back", "wait", "fail"]
    memory_limit: int

    transport: Literal["auto", "grpc"]
    start_timeout: float
    call_timeout: float
    stop_grace: float
    verbose: bool
    crash_reports: bool
    recovery: bool
    max_restarts: int
    recycle_after: int
    recycle_above: int


class Options(ServiceOptions, total=False):
    """Adds the observation and the reward that each step returns. None turns either off."""

    observation_space: str | None
    reward_space: str | Reward | None
    render_mode: None


_ADVICE = {
    **dict.fromkeys(["args", "stdin", "inputs"], "Give it to Benchmark.from_files()."),
    "max_episode_steps": "Use gymnasium.make(), or wrap it in gymnasium.wrappers.TimeLimit.",
    "on_failure": "In a vector, a step that fails always truncates.",
    "reward_space": "A search takes minimize= or maximize=, and an observation.",
    "service": "Give command=[...] or connect=.",
}

_MAKE = "gym_spotter:make"

# The keywords that each name from register() stands for. The C++ registry has all other ids.
_presets: dict[str, dict[str, Any]] = {}


def _share_python_path() -> None:
    """Tells the C++ registry where packages are now, since a program can change sys.path."""
    path = [entry for entry in sys.path if isinstance(entry, str)]
    # The user's directory is not on the path if `pip install --user` made it after Python began.
    if site.ENABLE_USER_SITE and site.USER_SITE and site.USER_SITE not in path:
        path.append(site.USER_SITE)
    _core.use_python(sys.executable or "", path)


def resolve(name: str | None, options: Mapping[str, Any], known: type = Options) -> dict[str, Any]:
    """Checks the options, and makes them independent of `register` and the current directory."""
    if options.get("render_mode") is not None:
        raise TypeError("there is nothing to render. Print an observation, such as 'Ir'.")
    for key in options.keys() - known.__annotations__.keys():
        close = difflib.get_close_matches(key, known.__annotations__, n=1, cutoff=0.75)
        advice = _ADVICE.get(key) or "".join(f"Is it {each}=?" for each in close)
        raise TypeError(f"there is no option {key}= here. {advice}".rstrip())
    _share_python_path()
    if name is not None and name not in _presets:
        try:
            # A good id may have been installed since the import.
            _offer_to_gymnasium(name, _core.is_deterministic(str(name), _presets))
        except UsageError:
            spec = gymnasium.registry.get(str(name))
            if spec and spec.entry_point != _MAKE and name not in _core.environments():
                hint = f"Call isolate({name!r})."
                raise usage_error(f"{name} is a Gymnasium id, and not a service's", hint) from None
            raise
    resolved = {**(_presets.get(name, {"id": name}) if name else {}), **options}
    if isinstance(resolved.get("compiler"), int):
        resolved["compiler"] = str(resolved["compiler"])
    if resolved.get("cflags"):
        resolved["cflags"] = split_flags(resolved["cflags"])
    if options.get("cflags") and not is_path(options.get("benchmark") or "."):
        raise usage_error(f"cflags= needs a file as the benchmark, not {options['benchmark']}")
    if resolved.get("command"):
        directory = resolved.get("directory") or ""
        if isinstance(directory, str | os.PathLike):
            resolved["directory"] = absolute(directory)
    return resolved


def check_count(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, int | np.integer) or not least <= value < 1 << 31:
        raise usage_error(f"{name} takes a whole number from {least}, not {value!r}")
    return int(value)


def _tell_gymnasium(name: str, nondeterministic: bool) -> None:
    gymnasium.register(
        name,
        entry_point=_MAKE,
        vector_entry_point="gym_spotter:make_vec",
        nondeterministic=nondeterministic,
        # Env makes these checks itself, and Gymnasium's wrappers for them would hide its methods.
        order_enforce=False,
        disable_env_checker=True,
        kwargs={"environment": name},
    )


def _offer_to_gymnasium(name: str, deterministic: bool) -> None:
    """Registers an id of the C++ registry, unless it clashes with one that Gymnasium has."""
    if name not in gymnasium.registry:
        with contextlib.suppress(gymnasium.error.Error):
            _tell_gymnasium(name, nondeterministic=not deterministic)


def register(name: str, base: str | None = None, **options: Any) -> None:
    """Gives a name to `make`'s arguments, for Spotter and for Gymnasium.

    `base` is an environment to start from. The options are those of `Options`.
    """
    resolved = resolve(base, options)
    if ("id" in resolved) + ("command" in resolved) + ("connect" in resolved) != 1:
        raise usage_error("give exactly one of a base, command= and connect=")
    if _core.is_built_in(name):
        raise usage_error(f"{name} is built in", "Choose another name.")
    if is_path(resolved.get("benchmark")):
        resolved["benchmark"] = Path(absolute(resolved["benchmark"]))
    # The name may be ours already: a manifest may have it, or a notebook's cell may be run twice.
    if name in gymnasium.registry and gymnasium.registry[name].entry_point == _MAKE:
        del gymnasium.registry[name]
    _tell_gymnasium(name, nondeterministic=True)
    _presets[name] = resolved


_share_python_path()
for _name, _deterministic in _core.environments().items():
    _offer_to_gymnasium(_name, _deterministic)
