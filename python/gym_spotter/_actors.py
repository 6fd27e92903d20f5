"""Ray actors that are replaced when they are lost, and the worker that runs in each."""

import copy
import hashlib
import socket
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import ray

from gym_spotter import _core, _env, _replay, _tune
from gym_spotter._errors import usage_error
from gym_spotter._log import logger
from gym_spotter._progress import Progress
from gym_spotter._slots import after_reset, call_attribute

_TRIES = 3


@dataclass
class Journal:
    """The driver's record of an episode, from which a new actor rebuilds a lost one's state."""

    # The snapshot is None until the environment has been made.
    snapshot: dict[str, Any] | None = None
    # The action and timeout of each step since the snapshot, and the last state's fingerprints.
    steps: list[tuple[Any, ...]] = field(default_factory=list)
    fingerprints: dict[str, int] = field(default_factory=dict)

    def for_reset(self) -> "Journal":
        """Leaves out the episode, which a reset does not need and which may not be replayable."""
        return Journal(self.snapshot and {**self.snapshot, "in_episode": False, "fingerprints": {}})


@dataclass(frozen=True)
class Host:
    """The actions that an actor offers. If two Hosts are equal, their action indices agree."""

    spaces_digest: str
    description: str = field(compare=False)

    @classmethod
    def of(cls, env: _env.Env) -> "Host":
        spaces = env._core.spaces()["action_space_list"]
        description = f"{socket.gethostname()} has {env.action_space}"
        return cls(hashlib.sha256(repr(spaces).encode()).hexdigest(), description)

    def check_matches(self, other: "Host") -> None:
        if self != other:
            raise usage_error(
                f"two Ray actors have different actions: {self.description}, "
                f"and {other.description}",
                "Install one version of the compiler on every node, and name it with compiler=.",
            )


class Worker:
    """Runs in the actor. A call on the environment returns its value and a journal update."""

    def __init__(self) -> None:
        self._env: _env.Env
        self._recovery: str | None = None
        # The names of the attributes that snapshots carry, those from set_attribute() included.
        self._attributes: set[str] = set()
        self._progress: Progress | None = None
        self._stopping = False
        self._in_call = threading.Lock()

    def run(
        self, journal: Journal | None, host: Host | None, method: str, *args: Any
    ) -> tuple[bool, Any]:
        """Replays `journal` and calls `method`. Returns (replay succeeded, result or exception)."""
        caught_up = False
        try:
            if journal and journal.snapshot:
                self._resume(journal.snapshot, journal, host)
            caught_up = True
            with self._in_call:
                return True, getattr(self, method)(*args)
        except Exception as error:
            return caught_up, error

    def _resume(self, snapshot: dict[str, Any], journal: Journal, host: Host | None) -> None:
        # A different compiler would also fail the replay, but with a less helpful error.
        check = (lambda env: host.check_matches(Host.of(env))) if host else None
        self._env = _replay.restore(_env.Env, snapshot, check)
        self._attributes = set(snapshot["attributes"])
        if self._env._core.traits()["independent_steps"]:
            # No step is taken again, so there is no state to compare.
            self._recovery = "unverified"
            return
        for action, timeout in journal.steps:
            self._env.step(action, timeout=timeout)
        if journal.fingerprints:
            self._env._core.restore({"fingerprints": journal.fingerprints})
        shown = journal.fingerprints if journal.steps else snapshot["fingerprints"]
        self._recovery = "verified" if shown else "unverified"

    def _snapshot(self) -> dict[str, Any]:
        snapshot = _replay.snapshot(self._env)
        present = vars(self._env)
        snapshot["attributes"] |= {key: present[key] for key in self._attributes & present.keys()}
        return snapshot

    def start(self, options: dict[str, Any]) -> Any:
        self._env = _env.start(options)
        spaces = self._env.observation_space, self._env.action_space
        return (spaces, Host.of(self._env)), self._snapshot()

    def reset(self, choices: dict[str, Any]) -> Any:
        transition = after_reset(*self._env.reset(**choices))
        self._recovery = None
        return transition, self._snapshot()

    def step(self, action: Any, timeout: float | None) -> Any:
        transition = self._env.step(action, timeout=timeout)
        if self._recovery:
            transition[4]["recovery"], self._recovery = self._recovery, None
        return transition, self._env._core.fingerprints()

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return call_attribute(self._env, name, args, kwargs), self._snapshot()

    def set_attribute(self, name: str, value: Any) -> Any:
        # Copy the value, because Ray delivers numpy arrays read-only.
        setattr(self._env, name, copy.deepcopy(value))
        self._attributes.add(name)
        return None, self._snapshot()

    def close(self) -> None:
        if hasattr(self, "_env"):
            self._env.close()
            # If a call is in flight, its own thread stops the service as the call ends.
            with self._in_call:
                pass

    def tune(self, options: dict[str, Any]) -> tuple[_tune.TuneResult, bytes | None]:
        """Returns the result, and the contents of the `output` file if one was asked for."""

        def listen(progress: Progress) -> None:
            self._progress = progress
            if self._stopping and progress.done < 1:
                self._stopping = False
                raise KeyboardInterrupt

        # A file that has no name leaves nothing behind if Ray kills the actor.
        with tempfile.TemporaryFile() as file:
            output = options.get("output") and f"/proc/self/fd/{file.fileno()}"
            try:
                result = _tune.search(options | {"output": output}, listen)
            except _tune.TuneInterrupted as interrupt:
                result = interrupt.result
            return result, file.read() or None

    def progress(self) -> Progress | None:
        return self._progress

    def stop(self) -> None:
        self._stopping = True


class Actor:
    """Makes one call at a time. A lost actor's replacement replays the journal, then the call."""

    def __init__(self, cpus: float, gpus: float, schedule_timeout: float) -> None:
        self.journal = Journal()
        # The actions that the first actor offered, which a replacement must offer too.
        self.host: Host | None = None
        # The second thread answers progress(), stop() and close() during another call.
        self._class: Any = ray.remote(Worker).options(
            num_cpus=cpus, num_gpus=gpus, max_concurrency=2
        )
        self._wants = f"{cpus:g} CPU and {gpus:g} GPU"
        self._schedule_timeout = schedule_timeout
        self.handle: Any = None
        self.call: tuple[Any, ...] = ()
        # Ray's reference to the reply of the call in flight, or None.
        self.reply: Any = None
        self._caught_up = False
        self._tries = 0
        # A probe call, which finishes once Ray has scheduled the actor, and the probe's deadline.
        self._placing: tuple[Any, float] | None = None

    @property
    def is_placed(self) -> bool:
        """Whether the actor is known to have been running, and so may answer a call."""
        return self.handle is not None and self._placing is None

    def submit(self, *call: Any) -> None:
        self.call, self._tries = call, 0
        self._send()

    def kill(self) -> None:
        if self.handle is not None and ray.is_initialized():
            ray.kill(self.handle)
        self.handle = self.reply = self._placing = None
        self._caught_up = False

    def _send(self) -> None:
        if self.handle is None:
            self.handle = self._class.remote()
            self._placing = self.handle.progress.remote(), time.monotonic() + self._schedule_timeout
        journal = self.journal.for_reset() if self.call[0] == "reset" else self.journal
        self._tries += 1
        self.reply = self.handle.run.remote(
            None if self._caught_up else journal, self.host, *self.call
        )

    def collect(self) -> Any:
        """Takes the ready `reply`. Returns its result or exception, or None if it was retried."""
        reply, self.reply = self.reply, None
        try:
            self._caught_up, result = ray.get(reply)
        except ray.exceptions.RayTaskError as error:
            return error
        except ray.exceptions.RayError as error:
            self.kill()
            reason = str(error).strip().split("\n")[0]
            if self._tries >= _TRIES:
                summary = f"{_TRIES} Ray actors in a row were lost during one {self.call[0]}()"
                return _core.new_error("CRASH_LOOP", summary, f"Ray said of the last: {error}")
            logger.warning("replacing a Ray actor that was lost: %s", reason)
            self._send()
            return None
        self._placing = None
        return result

    def overdue(self) -> Exception | None:
        """Kills the actor and returns an error, if Ray has not scheduled it in time."""
        if self._placing is None or time.monotonic() < self._placing[1]:
            return None
        probe, self._placing = self._placing[0], None
        if ray.wait([probe], timeout=0)[0]:
            return None
        self.kill()
        return _core.new_error(
            "NO_CAPACITY",
            f"Ray found no room for an actor with {self._wants} in {self._schedule_timeout:g} s",
            f"Ask for fewer, or raise schedule_timeout=. Ray has {ray.available_resources()} free.",
        )


def wait(actors: Sequence[Actor], count: int, seconds: float) -> list[tuple[int, Any]]:
    """Waits briefly for `count` calls. Returns each finished actor's index, and its result."""
    busy = {actor.reply: index for index, actor in enumerate(actors) if actor.reply is not None}
    if not busy:
        return []
    ready, _ = ray.wait(list(busy), num_returns=min(count, len(busy)), timeout=min(seconds, 0.2))
    results = [
        (index, actors[index].collect() if reply in ready else actors[index].overdue())
        for reply, index in busy.items()
    ]
    return [(index, result) for index, result in results if result is not None]
