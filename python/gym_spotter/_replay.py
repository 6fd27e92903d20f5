"""Replays a saved state in an environment, for `apply`, `validate` and pickles."""

import logging
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gym_spotter import _core
from gym_spotter._errors import ServiceError, usage_error
from gym_spotter._state import State, Validation

if TYPE_CHECKING:
    from gym_spotter._env import Env


def _check_is_state(state: object) -> None:
    if not isinstance(state, State):
        raise usage_error(f"{state!r} is not a State", "State.load() reads one from a file.")


def _other_compiler(env: "Env", state: State) -> str:
    """Says that the state was made with another compiler, or returns ""."""
    if not state.compiler or not env._compiler or state.compiler == env._compiler:
        return ""
    return f"the state was made with {state.compiler}, and this environment has {env._compiler}"


def apply(env: "Env", state: State, **choices: Any) -> tuple[Any, dict[str, Any]]:
    _check_is_state(state)
    choices |= {"benchmark": state.benchmark, "action_space": state.action_space}
    env.reset(seed=state.seed, options=state.options, **choices)
    if mismatch := _other_compiler(env, state):
        logging.getLogger("gym_spotter").warning("%s, so its results may differ", mismatch)
    # The reset has sent those parameters that every episode gets.
    sent = env._steps()
    steps = state.steps[len(sent) if state.steps[: len(sent)] == sent else 0 :]
    # A reward in Python must see each batch of actions, as it did the first time.
    for part in [[step] for step in steps] if env._own_reward or not steps else [steps]:
        env._extend(part)
        env._catch_up_own_reward()
    return env._last_observation, {}


def validate(env: "Env", state: State) -> Validation:
    _check_is_state(state)
    problems, checks = [], []
    with env.fork() as trial:
        try:
            apply(trial, state, observation_space=None, reward_space=state.reward_space)
            checks.append("the actions can be taken")
            if state.reward_space and trial._is_deterministic():
                text = f"the reward is {trial.episode_reward:g}"
                if math.isclose(trial.episode_reward, state.reward, rel_tol=1e-9, abs_tol=1e-9):
                    checks.append(text)
                else:
                    mismatch = _other_compiler(env, state)
                    problems.append(
                        f"{text}, and was {state.reward:g}" + (mismatch and f": {mismatch}")
                    )
            if "validation" in trial.observation:
                verdict = str(trial.observation["validation"])
                (problems if _core.is_failure(verdict) else checks).append(verdict)
        except ServiceError as error:
            # A fault of this machine says nothing about the state.
            if error.cause == "SYSTEM":
                raise
            problems.append(error.summary)
    return Validation(tuple(problems), tuple(checks))


# The attributes of Env that a replay does not rebuild, and that a snapshot therefore copies.
_COPIED = ("_updates", "action_space", "spec", "_np_random", "_np_random_seed", "_own_reward")


def snapshot(env: "Env") -> dict[str, Any]:
    return {
        "version": _core.version,
        "options": env._options,
        "truncate": env._truncate,
        "observation_space": env._selection[1] or "",
        "reward_space": env._selection[2] or "",
        "rewards": env.reward._custom,
        "stale_rewards": env.reward._stale,
        "kept_parameters": env._core.kept_parameters(),
        "parameters_at_reset": env._core.parameters_at_reset(),
        "in_episode": env.reward._in_episode,
        "state": env._state_on(env.benchmark).to_json(),
        "start": env._core.start_fields(),
        "fingerprints": env._core.fingerprints(),
        "attributes": {name: getattr(env, name) for name in _COPIED},
    }


def restore(
    kind: type["Env"], saved: dict[str, Any], check: Callable[["Env"], None] | None = None
) -> "Env":
    """Rebuilds an environment from a snapshot. Pickles name this function, so it must not move.

    `check` sees the new environment before the replay, and may raise to refuse it.
    """
    state = State.from_json(saved["state"])
    choices = {key: saved[key] for key in ("observation_space", "reward_space")}
    choices |= {"benchmark": state.benchmark, "action_space": state.action_space}
    fields = choices | {key: saved[key] for key in ("kept_parameters", "in_episode")}
    # Pickles from version 0.1 have no "start", "parameters_at_reset" or "stale_rewards".
    fields |= saved.get("start", {})
    fields["parameters_at_reset"] = saved.get("parameters_at_reset", 0)
    # Another version may digest the same state differently.
    if saved["version"] == _core.version:
        fields["fingerprints"] = saved["fingerprints"]
    core = _core.Environment.make(saved["options"], choices)
    try:
        env = kind(core, saved["options"], saved["truncate"])
        if check:
            check(env)
        result = core.restore(fields | {"steps": state.steps})
        if saved["in_episode"]:
            env._after_reset(result[0])
    except BaseException:
        core.close()
        raise
    env.reward._custom = saved["rewards"]
    env.reward._stale = set(saved.get("stale_rewards", ()))
    env._extra_reward = state.reward - core.episode_reward()
    attributes = dict(saved["attributes"])
    # Keep the saved space for its sampler's state, unless this compiler has different actions.
    if attributes["action_space"] != env.action_space:
        del attributes["action_space"]
    vars(env).update(attributes)
    return env
