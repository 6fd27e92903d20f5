import asyncio
import contextlib
import copy
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import gymnasium
from gymnasium.envs.registration import EnvSpec

from gym_spotter import _core, _html, _replay, _values, _wire
from gym_spotter._batch import Transition
from gym_spotter._benchmark import Benchmark, as_benchmark
from gym_spotter._errors import ServiceError, unknown_choice, usage_error
from gym_spotter._options import Options, resolve
from gym_spotter._state import State, Step, Validation, actions_in, steps_from
from gym_spotter._supervised import SupervisedEnv, truncates
from gym_spotter._views import ObservationView, Reward, RewardView
from gym_spotter.spaces import NamedDiscrete

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_AnyEnv = TypeVar("_AnyEnv", bound=gymnasium.Env[Any, Any])

# The options that reset() can change.
CHOICES = ("benchmark", "action_space", "observation_space", "reward_space")
# The attributes that CompilerGym's users assign, and the parameter that does the same here.
_PARAMETERS = {
    "choices": "choices",
    "runtime_observation_count": "llvm.set_runtimes_per_observation_count",
    "runtime_warmup_runs_count": "llvm.set_warmup_runs_count_per_runtime_observation",
}
_RECOVERIES = (None, "verified", "unverified")


def for_core(choices: Mapping[str, Any], cflags: Iterable[str], own: Iterable[str]) -> Any:
    """Converts any of CHOICES for _core. `own` names the rewards that are in Python."""
    native = {key: choices[key] for key in CHOICES if key in choices}
    if (benchmark := native.pop("benchmark", None)) is not None:
        native["benchmark"] = as_benchmark(benchmark, cflags)
    if native.get("observation_space", "") is None:
        native["observation_space"] = ""
    reward = native.get("reward_space", "")
    if isinstance(reward, type):
        raise usage_error(f"reward_space takes an instance, such as {reward.__name__}()")
    if reward is None or isinstance(reward, Reward) or reward in list(own):
        native["reward_space"] = ""
    return native


def start_choices(seed: int | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """Converts the arguments of Gymnasium's reset() for _core, whose seeds have 64 bits."""
    return {"seed": None if seed is None else seed % (1 << 64), "options": options}


def refuse_assignment(owner: object, name: str, value: Any) -> None:
    """Refuses `env.benchmark = x` and the like, which work in CompilerGym but would not here."""
    if name in CHOICES and not isinstance(value, gymnasium.Space):
        raise usage_error(f"{name} cannot be assigned", f"Call reset({name}={value!r}).")
    # A user's subclass may have an attribute of its own with such a name.
    if name in _PARAMETERS and type(owner).__module__.startswith("gym_spotter"):
        text = '",".join(map(str, choices))' if name == "choices" else repr(value)
        raise usage_error(
            f"{name} cannot be assigned", f'Call send_param("{_PARAMETERS[name]}", {text}).'
        )


class Env(SupervisedEnv):
    """Episodes on a compiler service. `make` returns one.

    If the service dies, another is started and the episode is replayed. A call that fails leaves
    the episode as it stood, and so does one that is interrupted, unless it had just finished.

    One thread at a time may use it, though any may `close` it. In a child of `os.fork()` its calls
    fail with CLOSED, so send the child a pickle.
    """

    observation: ObservationView
    reward: RewardView
    action_space: Any
    """A `spaces.NamedDiscrete`, for every built-in environment."""

    def __init__(self, core: _core.Environment, options: dict[str, Any], truncate: bool) -> None:
        super().__init__(core, truncate)
        self._options = {key: value for key, value in options.items() if key not in CHOICES}
        self.observation = ObservationView(core)
        self.reward = RewardView(core, self.observation)
        # The name of the selected reward, if that reward is written in Python.
        self._own_reward: str | None = None
        # How many actions had been taken at each update of the Python reward.
        self._updates = [0]
        # The part of the episode's reward that _core does not count.
        self._extra_reward = 0.0
        self._last_observation: Any = None
        # Listing the benchmark's headers runs compilers, so it is done once in an episode.
        self._with_headers: Benchmark | None = None
        self._closed = False
        # The values from _core that the spaces were last built from, kept to detect a change.
        self._selection: tuple[int, str | None, str | None] = (-1, None, None)
        self._declared_actions: _wire.Message = {}
        self._follow_selection()
        if isinstance(reward := options.get("reward_space"), Reward):
            self.reward.add_space(copy.deepcopy(reward))
            self._own_reward = reward.name

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None, **choices: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Starts an episode.

        `benchmark`, `action_space`, `observation_space` and `reward_space` may be changed, as
        keywords or, to pass through wrappers, in `options`. Each stays until it is changed again.
        `seed` and the other `options` go to the service, for this episode alone.
        """
        options = dict(options or {})
        choices = {key: options.pop(key) for key in CHOICES if key in options} | choices
        unknown = choices.keys() - CHOICES
        if options and not self._core.traits()["takes_seed"]:
            unknown |= options.keys()
        for key in unknown:
            raise unknown_choice("option of reset()", key, CHOICES)
        super().reset(seed=seed)
        if isinstance(reward := choices.get("reward_space"), Reward):
            self.reward.add_space(copy.deepcopy(reward, {id(self): self}))
            reward = reward.name
        native = for_core(choices, self._cflags, self.reward._custom) | start_choices(seed, options)
        first, resets = None, self._core.resets()
        try:
            first = self._core.reset(native)
        finally:
            # An interrupt may have come just after the reset took effect.
            if self._core.resets() != resets:
                if "reward_space" in choices:
                    self._own_reward = reward if reward in self.reward._custom else None
                first = self._after_reset(first)
        return first, self._core.reset_info()

    def step(self, action: Any, *, timeout: float | None = None) -> Transition:
        """Takes an action, by index or name. With no observation selected, the observation is 0.

        `timeout` replaces `call_timeout` for this step. `info` has what the service gave,
        `action_had_no_effect` and `new_action_space`, and after a recovery, `recovery`.
        """
        # A subclass's multistep() need not take a timeout.
        if timeout is None:
            return self.multistep((action,))
        return self.multistep((action,), timeout=timeout)

    def multistep(self, actions: Iterable[Any], *, timeout: float | None = None) -> Transition:
        """Takes several actions, with one round trip and one reward."""
        try:
            events = _values.encode(self.action_space, actions)
            return self._after_step(self._core.step(events, timeout))
        except ServiceError as error:
            return self._after_failure(error)
        except KeyboardInterrupt:
            # The step may have finished, and changed the action space.
            self._follow_action_space()
            raise

    async def astep(self, action: Any, *, timeout: float | None = None) -> Transition:
        """Steps under asyncio, without a thread. Cancelling the task cancels the step."""
        loop = asyncio.get_running_loop()
        finished = asyncio.Event()
        with contextlib.ExitStack() as stack:
            reader, writer = os.pipe()
            stack.callback(os.close, reader)
            stack.callback(os.close, writer)
            loop.add_reader(reader, finished.set)
            stack.callback(loop.remove_reader, reader)
            self._core.start_step(_values.encode(self.action_space, (action,)), timeout, writer)
            try:
                await finished.wait()
            except BaseException:
                # While the interpreter exits, a ServiceError can surface as an ImportError.
                with contextlib.suppress(ServiceError, ImportError):
                    self._after_step(self._core.finish_step(True))
                raise
            try:
                return self._after_step(self._core.finish_step(False))
            except ServiceError as error:
                return self._after_failure(error)

    def fork(self, *, own_process: bool = False) -> "Self":
        """Returns a copy in the same episode. The copy shares the service, unless `own_process`."""
        return self._fork(own_process, {})

    def send_param(self, key: str, value: object, resend_on_reset: bool = False) -> str:
        """Sends the service a parameter, as text, and returns its reply."""
        return self._core.send_parameter(key, str(value), bool(resend_on_reset))

    def send_params(self, *params: tuple[str, object], resend_on_reset: bool = False) -> list[str]:
        return [self.send_param(key, value, resend_on_reset) for key, value in params]

    @property
    def state(self) -> State:
        """The episode so far, to be saved, applied or validated later."""
        self._with_headers = self._with_headers or self.benchmark.with_headers()
        return self._state_on(self._with_headers)

    def apply(self, state: State) -> tuple[Any, dict[str, Any]]:
        """Starts an episode and brings it to `state`. Returns the observation there, and `info`."""
        return _replay.apply(self, state)

    def validate(self, state: State | None = None) -> Validation:
        """Replays `state`, or the present state, in a fork. This episode is not affected.

        The reward must be the same, unless it is a timing. If the service has the observation
        `validation`, which **runs the program**, its verdict must not be a failure.
        """
        return _replay.validate(self, self.state if state is None else state)

    def close(self) -> None:
        """Stops the service, unless a fork shares it. Closing twice is harmless."""
        self._core.close()
        self._closed = True

    @property
    def actions(self) -> list[Any]:
        """This episode's actions, by name where they have one."""
        return actions_in(self._steps())

    @property
    def episode_reward(self) -> float:
        """The sum of this episode's rewards."""
        self._catch_up_own_reward()
        return self._core.episode_reward() + self._extra_reward

    @property
    def benchmark(self) -> Benchmark:
        return Benchmark(*self._core.benchmark())

    @property
    def reward_space(self) -> str | None:
        """The name of the selected reward."""
        return self._own_reward or self._selection[2]

    def __setattr__(self, name: str, value: Any) -> None:
        refuse_assignment(self, name, value)
        super().__setattr__(name, value)

    def __copy__(self) -> "Self":
        raise TypeError("a shallow copy would share the episode. Use fork().")

    def __deepcopy__(self, memo: dict[int, Any]) -> "Self":
        return self._fork(False, memo)

    def __reduce__(self) -> tuple[Any, ...]:
        return _replay.restore, (type(self), _replay.snapshot(self))

    def __repr__(self) -> str:
        return f"<gym_spotter.Env {self._name!r}{', closed' if self._closed else ''}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        try:
            rows = [
                ("benchmark", self.benchmark),
                ("device", self.placement),
                ("process", "closed" if self._closed else self.pid or None),
                ("action space", self.action_space),
                ("observation", self._selection[1]),
                ("reward", self.reward_space and f"{self.reward_space}: {self.episode_reward:g}"),
                ("actions", ", ".join(map(str, self.actions))),
                ("recoveries", self.recoveries or None),
            ]
        except ServiceError as error:
            rows = [("state", error.summary)]
        return _html.card(self._name, rows)

    @property
    def _name(self) -> str:
        command = " ".join(map(os.fsdecode, self._options.get("command") or ()))
        return str(self._options.get("id") or self._options.get("connect") or command)

    @property
    def _compiler(self) -> str:
        """The compiler's name and version, without the paths, which differ between machines."""
        return self._core.compiler_version().partition(", at ")[0]

    @property
    def _cflags(self) -> list[str]:
        return self._options.get("cflags") or []

    def _state_on(self, benchmark: Benchmark) -> State:
        if self._closed:
            raise _core.new_error("CLOSED", "this environment has been closed", "")
        reward = self.episode_reward
        space = self._core.first_action_space()
        start = self._core.start_fields()
        return State(
            benchmark,
            space,
            self._steps(),
            self.reward_space,
            reward,
            self._compiler,
            start.get("seed"),
            start["options"],
        )

    def _steps(self) -> list[Step]:
        return steps_from(self._core.journal(), cuts=set(self._updates))

    def _is_deterministic(self) -> bool:
        """Whether the same actions give the same observations and rewards."""
        _, observation, reward = self._selection
        names = [observation, self._core.rewards().get(reward or "")]
        if self._own_reward:
            names += self.reward._custom[self._own_reward].observation_spaces
        return all(self.observation._declared[name]["deterministic"] for name in names if name)

    def _follow_selection(self) -> None:
        old, self._selection = self._selection, self._core.selection()
        service, name, _ = self._selection
        if service != old[0]:
            declared = self._core.spaces()["observation_space_list"]
            self.observation._declare({each["name"]: each for each in declared})
        if (service, name) != old[:2]:
            self.observation_space = (
                self.observation._space_of(name) if name else gymnasium.spaces.Discrete(1)
            )
        self._follow_action_space()

    def _follow_action_space(self) -> None:
        old, self._declared_actions = self._declared_actions, self._core.action_space()
        if old == self._declared_actions:
            return
        space = _wire.to_space(self._declared_actions.get("space", {}))
        if isinstance(space, NamedDiscrete):
            space._aliases = self._core.action_aliases()
        if old:
            # Seed the new space from the old one, so that a seeded run stays repeatable.
            space.seed(int(self.action_space.np_random.integers(1 << 31)))
        self.action_space = space

    def _note_observation(self, value: Any) -> None:
        name = self._selection[1]
        self._last_observation = self.observation._from_wire(name, value) if name else 0

    def _after_reset(self, observation: Any) -> Any:
        self._follow_selection()
        self._updates, self._extra_reward, self._with_headers = [0], 0.0, None
        self._note_observation(observation)
        self.reward._start_episode()
        return self._last_observation

    def _extend(self, steps: list[Step]) -> None:
        """Takes a saved state's steps, without their Python reward."""
        observation = self._core.restore({"steps": steps})[0]
        self._note_observation(observation)
        self._follow_action_space()

    def _after_step(self, result: "_core.StepResult") -> Transition:
        observation, reward, terminated, truncated, info, no_effect, new_space, recovery = result
        before = self._last_observation
        self._note_observation(observation)
        if new_space:
            self._follow_action_space()
        if self._own_reward:
            try:
                reward = self._update_own_reward(self._own_reward)
            except Exception:
                # A step that fails must leave the episode as it stood, or a retry would repeat it.
                self._core.undo_step()
                self._last_observation = before
                self._follow_action_space()
                raise
        info["action_had_no_effect"], info["new_action_space"] = no_effect, new_space
        if recovery:
            info["recovery"] = _RECOVERIES[recovery]
        return self._last_observation, reward, terminated, truncated, info

    def _catch_up_own_reward(self) -> None:
        """Rewards the actions of a restore, or of a step that was interrupted before its reward."""
        if self._own_reward and not self._closed and self._core.actions_since(self._updates[-1]):
            self._update_own_reward(self._own_reward)

    def _update_own_reward(self, name: str) -> float:
        actions = self._core.actions_since(self._updates[-1])
        reward = self.reward._update(name, actions)
        self._extra_reward += reward
        self._updates.append(self._updates[-1] + len(actions))
        return reward

    def _after_failure(self, error: ServiceError) -> Transition:
        if not self._should_truncate(error):
            raise error
        return truncation(self._last_observation, error)

    def _fork(self, own_process: bool, memo: dict[int, Any]) -> "Self":
        twin = object.__new__(type(self))
        # Whatever refers to this environment or its core, as the views do, then refers to the twin.
        memo |= {id(self): twin, id(self._core): self._core.fork(bool(own_process))}
        for fixed in (self._options, self.observation._declared, self._declared_actions, self.spec):
            memo[id(fixed)] = fixed
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin


def truncation(observation: Any, error: ServiceError | None) -> Transition:
    info: dict[str, Any] = {"action_had_no_effect": True, "new_action_space": False}
    if error:
        info["error"] = error
    return copy.deepcopy(observation), 0.0, False, True, info


def start(options: dict[str, Any], truncate: bool = False) -> Env:
    """Does the work of `make`, given options that have been resolved."""
    choices = for_core(options, options.get("cflags") or (), ())
    core = _core.Environment.make(options, choices)
    try:
        return Env(core, options, truncate)
    except BaseException:
        core.close()
        raise


def make(
    environment: str | None = None,
    *,
    on_failure: Literal["raise", "truncate"] = "raise",
    **options: "Unpack[Options]",
) -> Env:
    """Starts a service, and returns a `gymnasium.Env` on it.

    Give an id such as "llvm-v0", or `command=[...]`, or `connect="host:port"`. `Options` lists the
    other keywords. With `on_failure="truncate"`, a step that fails truncates the episode, and its
    ServiceError is `info["error"]`. The caller's own mistakes still raise.
    """
    env = start(resolve(environment, options), truncates(on_failure))
    env.spec = EnvSpec(
        environment or "service",
        "gym_spotter:make",
        nondeterministic=not env._is_deterministic(),
        order_enforce=False,
        disable_env_checker=True,
        kwargs={"environment": environment, "on_failure": on_failure, **options},
    )
    return env


def fork(env: _AnyEnv) -> _AnyEnv:
    """Forks an environment under any wrappers, whose state is copied too."""
    return copy.deepcopy(env)
