"""`isolate`, which runs any Gymnasium environment in a process that Spotter supervises."""

import copy
import dataclasses
import functools
import pickle
import sys
from collections.abc import Callable, Generator
from typing import Any, Literal, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec

from gym_spotter import _core
from gym_spotter._batch import Transition
from gym_spotter._benchmark import Benchmark
from gym_spotter._errors import ServiceError, usage_error
from gym_spotter._options import ServiceOptions, resolve
from gym_spotter._supervised import SupervisedEnv, truncates
from gym_spotter._window import Call, Window, call_action, pickled, step_action

Recipe = str | EnvSpec | Callable[..., gymnasium.Env[Any, Any]]

# The keywords that isolate() keeps for Spotter. The options that are subtracted do not apply to an
# isolated environment, so a keyword with such a name goes to the environment.
_OWN_OPTIONS = ServiceOptions.__annotations__.keys() - {
    *("command", "connect", "compiler", "benchmark", "cflags", "action_space"),
    *("minimize", "maximize", "optimize_for", "recycle_after", "recycle_above"),
}


def is_for_gymnasium(name: str) -> bool:
    """Whether `name` is a Gymnasium id, such as `Id` or `module:Id`, and not a Spotter id."""
    spec = gymnasium.registry.get(name)
    return spec.entry_point != "gym_spotter:make" if spec else ":" in name


class Plan(NamedTuple):
    """The arguments with which _core starts a simulator, and those for its later calls."""

    options: dict[str, Any]
    choices: dict[str, Any]
    timeout: float | None
    save_every: float | None

    @classmethod
    def of(cls, recipe: Recipe, keywords: dict[str, Any]) -> "Plan":
        if isinstance(recipe, gymnasium.Env) or not (
            isinstance(recipe, str | EnvSpec) or callable(recipe)
        ):
            raise usage_error(
                f"isolate() takes an id, or a function that makes an environment, not {recipe!r}",
                "Wrap the code that makes it in a lambda, so that it runs in the other process.",
            )
        keywords = dict(keywords)
        save_every = keywords.pop("save_every", 10.0)
        if save_every is not None and not (isinstance(save_every, int | float) and save_every > 0):
            raise usage_error(f"save_every takes seconds above 0, or None, not {save_every!r}")
        options = {key: keywords[key] for key in keywords.keys() & _OWN_OPTIONS}
        # Making the environment is a call too, and may well take longer than a step.
        timeout = options.pop("call_timeout", None)
        command = [sys.executable, "-m", "gym_spotter._simulator"]
        # The service has its own registry, which lacks the ids that this program has added.
        maker = gymnasium.registry.get(recipe, recipe) if isinstance(recipe, str) else recipe
        theirs = {key: value for key, value in keywords.items() if key not in _OWN_OPTIONS}
        program = pickle.dumps((sys.path, pickled((maker, theirs), "the environment")))
        name = getattr(maker, "id", None) or getattr(maker, "__name__", None) or str(maker)
        benchmark = Benchmark(f"benchmark://gymnasium-v0/{name}", program)
        options = resolve(None, {**options, "command": command})
        return cls(options, {"benchmark": benchmark}, timeout, save_every)


class IsolatedEnv(SupervisedEnv):
    """A Gymnasium environment that runs in another process. `isolate` returns one.

    If that process dies, another replays the recent episodes, and goes on only if every observation
    and reward was the same. One thread at a time may use it, though any may `close` it.
    """

    def __init__(self, core: _core.Environment, plan: Plan, truncate: bool) -> None:
        super().__init__(core, truncate)
        self._timeout = plan.timeout
        self._window = Window(plan.save_every)
        self._observation: Any = None
        description = pickle.loads(core.observe("description"))
        vars(self).update(description)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._observation, *_, info = self._run(self._window.resetting(seed, options))
        return self._observation, info

    def step(self, action: Any, *, timeout: float | None = None) -> Transition:
        """Takes an action. `timeout` replaces `call_timeout` for this step."""
        try:
            transition: Transition = self._call(step_action(action), timeout)
        except ServiceError as error:
            if not self._should_truncate(error):
                raise
            return copy.deepcopy(self._observation), 0.0, False, True, {"error": error}
        self._observation = transition[0]
        return transition

    def render(self) -> Any:
        # These modes hand over the frames that they have collected, so a replay must do that too.
        if self.render_mode and self.render_mode.endswith("_list"):
            return self.call("render")
        try:
            return pickle.loads(self._core.observe_within("frame", self._timeout))
        except ServiceError as error:
            self._window.note_failure(error)
            raise

    def call(self, name: str, *args: Any, **keywords: Any) -> Any:
        """Calls or reads an attribute of the environment, or of any of its wrappers."""
        return self._call(call_action(name, args, keywords))

    def set_attr(self, name: str, value: Any) -> None:
        """Sets an attribute of the environment, or of the wrapper that has it."""
        self._run(self._window.setting(name, value))

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self, name) or bool(self.call("has_wrapper_attr", name))

    def get_wrapper_attr(self, name: str) -> Any:
        """Returns a copy of the simulator's attribute, or a function that calls its method."""
        is_local = hasattr(self, name) and name not in ("np_random", "np_random_seed")
        if is_local or not self.has_wrapper_attr(name):
            return getattr(self, name)
        is_method, value = self._call(_core.Event({"get": name}))
        return functools.partial(self.call, name) if is_method else value

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        if hasattr(self, name):
            setattr(self, name, value)
        elif force or self.has_wrapper_attr(name):
            self.set_attr(name, value)
        else:
            return False
        return True

    def close(self) -> None:
        """Closes the environment, and stops its process. Closing twice is harmless."""
        self._core.close()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"an isolated environment has no attribute {name!r}. The simulator is in another "
            f"process, so use get_wrapper_attr({name!r}), or wrap it inside isolate()'s function."
        )

    def __setattr__(self, name: str, value: Any) -> None:
        # Every gymnasium.Env has a generator, but only the simulator's affects the episodes.
        if name == "np_random":
            return self.set_attr(name, value)
        is_constructed = "observation_space" in vars(self)
        if is_constructed and not hasattr(self, name) and self.has_wrapper_attr(name):
            raise usage_error(
                f"assigning {name} here would not reach the simulator",
                f"Call set_wrapper_attr({name!r}, ...).",
            )
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(
            "an isolated environment cannot be pickled or copied. Call isolate() again."
        )

    def _call(self, call: Call, timeout: float | None = None) -> Any:
        try:
            if isinstance(call, dict):
                return self._core.reset(call)
            timeout = self._timeout if timeout is None else timeout
            return self._window.read(self._core.step((call,), timeout))
        except ServiceError as error:
            self._window.note_failure(error)
            raise

    def _run(self, calls: Generator[Call, Any, Any]) -> Any:
        try:
            call = next(calls)
            while True:
                try:
                    value = self._call(call)
                except ServiceError as error:
                    call = calls.throw(error)
                else:
                    call = calls.send(value)
        except StopIteration as end:
            return end.value


def isolate(
    environment: Recipe, *, on_failure: Literal["raise", "truncate"] = "raise", **keywords: Any
) -> IsolatedEnv:
    """Runs a Gymnasium environment in a supervised process, and returns a `gymnasium.Env` for it.

    Give an id such as "Pendulum-v1", or a function that makes the environment. `on_failure`, and
    keywords such as `call_timeout` and `memory_limit`, are as for `make`. `save_every` is the
    seconds between saves of the state that shorten a replay. Any other keyword goes to
    `gymnasium.make`, or to the function.
    """
    truncate = truncates(on_failure)
    plan = Plan.of(environment, keywords)
    core = _core.Environment.make(plan.options, plan.choices)
    try:
        core.reset({})
        env = IsolatedEnv(core, plan, truncate)
    except BaseException:
        core.close()
        raise
    if env.spec:
        # The wrappers that these fields ask for are in the other process already.
        env.spec = dataclasses.replace(
            env.spec,
            entry_point="gym_spotter:isolate",
            order_enforce=False,
            disable_env_checker=True,
            kwargs={"environment": environment, "on_failure": on_failure, **keywords},
        )
    return env
