"""Compiler environments for Gymnasium, on services that Spotter supervises.

import gym_spotter as spotter

with spotter.make("llvm-v0", observation_space="Autophase") as env:
    observation, info = env.reset()
    observation, reward, terminated, truncated, info = env.step("mem2reg")
"""

from gym_spotter import _core, spaces, wrappers
from gym_spotter._benchmark import Benchmark
from gym_spotter._datasets import Dataset, datasets, fetch
from gym_spotter._doctor import HostReport, doctor
from gym_spotter._env import Env, fork, make
from gym_spotter._errors import (
    FallbackWarning,
    NotExecutableError,
    OutOfMemoryError,
    ProgramNotFoundError,
    RejectedError,
    ServiceError,
    ServiceTimeoutError,
    UnreachableError,
    UsageError,
)
from gym_spotter._isolate import IsolatedEnv, isolate
from gym_spotter._make_vec import make_vec
from gym_spotter._options import Options, register
from gym_spotter._placement import Placement
from gym_spotter._progress import Progress
from gym_spotter._reduce import ReduceResult, reduce
from gym_spotter._session import ActionResult, ReplaceService, Session
from gym_spotter._state import State, Validation
from gym_spotter._tune import TuneInterrupted, TuneResult, tune
from gym_spotter._vector import VectorEnv
from gym_spotter._views import ObservationView, Reward

__version__ = _core.version

__all__ = [
    "ActionResult",
    "Benchmark",
    "Dataset",
    "Env",
    "FallbackWarning",
    "HostReport",
    "IsolatedEnv",
    "NotExecutableError",
    "ObservationView",
    "Options",
    "OutOfMemoryError",
    "Placement",
    "ProgramNotFoundError",
    "Progress",
    "ReduceResult",
    "RejectedError",
    "ReplaceService",
    "Reward",
    "ServiceError",
    "ServiceTimeoutError",
    "Session",
    "State",
    "TuneInterrupted",
    "TuneResult",
    "UnreachableError",
    "UsageError",
    "Validation",
    "VectorEnv",
    "datasets",
    "doctor",
    "fetch",
    "fork",
    "isolate",
    "make",
    "make_vec",
    "reduce",
    "register",
    "spaces",
    "tune",
    "wrappers",
]
