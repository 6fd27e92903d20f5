#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "c_api/c.h"
#include "c_api/error.h"
#include "c_api/options.h"
#include "c_api/value.h"
#include "supervisor/error/errors.h"
#include "supervisor/spotter.h"

struct spotter_env {  // NOLINT(readability-identifier-naming)
  spotter::Environment environment;
  // A copy, because the names of a CommandlineSpace are packed, and so cannot be lent out.
  std::vector<std::string> action_names;
  // The result of the latest step. After a reset, it holds only the observation and the info.
  spotter::StepResult result;
  // The value that spotter_observe() has lent out.
  spotter::Event observed;
};

namespace spotter::c_api {
namespace {

absl::Status MakeEnvironment(tasks::Arguments given, const char* const* options,
                             spotter_env** env) {
  RETURN_IF_ERROR(Require(env, "env"));
  RETURN_IF_ERROR(ReadMakeOptions(options, given));
  ASSIGN_OR_RETURN(Environment environment, Make(given.spec, given.service, given.episodes));
  std::vector<std::string> names = ActionNames(environment.action_space());
  *env = new spotter_env{std::move(environment), std::move(names)};
  return absl::OkStatus();
}

void KeepResult(StepResult result, spotter_env& env) {
  if (result.action_space_changed) env.action_names = ActionNames(env.environment.action_space());
  MakeReadable(result.observation);
  for (auto& [key, value] : result.info) MakeReadable(value);
  env.result = std::move(result);
}

absl::Status TakeStep(spotter_env* env, const Action& action, double timeout) {
  RETURN_IF_ERROR(Require(env, "env"));
  if (!(timeout >= 0)) {
    return internal::UsageError(absl::StrCat("the timeout is ", timeout),
                                "Give a number of seconds, or 0 for the call_timeout.");
  }
  StepOptions options;
  if (timeout > 0) options.timeout = absl::Seconds(timeout);
  ASSIGN_OR_RETURN(StepResult result, env->environment.Step(action, options));
  KeepResult(std::move(result), *env);
  return absl::OkStatus();
}

}  // namespace
}  // namespace spotter::c_api

using spotter::c_api::Guard;
using spotter::c_api::Require;

spotter_error* spotter_make(const char* id, const char* const* options, spotter_env** env) {
  if (env) *env = nullptr;
  return Guard([&] {
    RETURN_IF_ERROR(Require(id, "id"));
    if (*id == '\0') return spotter::internal::UsageError("the id is empty");
    return spotter::c_api::MakeEnvironment({.id = id}, options, env);
  });
}

spotter_error* spotter_make_command(const char* const* command, const char* const* options,
                                    spotter_env** env) {
  if (env) *env = nullptr;
  return Guard([&] {
    RETURN_IF_ERROR(Require(command, "command"));
    RETURN_IF_ERROR(Require(command[0], "command[0]"));
    spotter::tasks::Arguments given;
    for (const char* const* word = command; *word; ++word) given.command.emplace_back(*word);
    return spotter::c_api::MakeEnvironment(std::move(given), options, env);
  });
}

spotter_error* spotter_reset(spotter_env* env, const char* const* options) {
  return Guard([&] {
    RETURN_IF_ERROR(Require(env, "env"));
    ASSIGN_OR_RETURN(const auto changes, spotter::c_api::ReadResetOptions(options));
    ASSIGN_OR_RETURN(spotter::Event first, env->environment.Reset(changes));
    spotter::c_api::KeepResult({.observation = std::move(first),
                                .action_space_changed = true,
                                .info = env->environment.reset_info()},
                               *env);
    return absl::OkStatus();
  });
}

spotter_error* spotter_step(spotter_env* env, int64_t index, double timeout) {
  return Guard([&] { return spotter::c_api::TakeStep(env, index, timeout); });
}

spotter_error* spotter_step_text(spotter_env* env, const char* text, double timeout) {
  return Guard([&] {
    RETURN_IF_ERROR(Require(text, "text"));
    return spotter::c_api::TakeStep(env, text, timeout);
  });
}

spotter_error* spotter_step_numbers(spotter_env* env, const double* numbers, size_t count,
                                    double timeout) {
  return Guard([&] {
    RETURN_IF_ERROR(Require(env, "env"));
    if (count > 0) RETURN_IF_ERROR(Require(numbers, "numbers"));
    ASSIGN_OR_RETURN(spotter::Event action,
                     spotter::c_api::NumbersToAction(std::span(numbers, count),
                                                     env->environment.action_space().space()));
    return spotter::c_api::TakeStep(env, std::move(action), timeout);
  });
}

spotter_error* spotter_observe(spotter_env* env, const char* name, const spotter_value** value) {
  if (value) *value = nullptr;
  return Guard([&] {
    RETURN_IF_ERROR(Require(env, "env"));
    RETURN_IF_ERROR(Require(name, "name"));
    RETURN_IF_ERROR(Require(value, "value"));
    ASSIGN_OR_RETURN(env->observed, env->environment.Observe(name));
    spotter::c_api::MakeReadable(env->observed);
    *value = spotter::c_api::HandleOf(env->observed);
    return absl::OkStatus();
  });
}

spotter_error* spotter_close(spotter_env* env) {
  const std::unique_ptr<spotter_env> owned(env);
  return Guard([&] { return owned ? owned->environment.Close() : absl::OkStatus(); });
}

const spotter_value* spotter_observation(const spotter_env* env) {
  return env ? spotter::c_api::HandleOf(env->result.observation) : nullptr;
}

double spotter_reward(const spotter_env* env) { return env ? env->result.reward : 0; }

bool spotter_terminated(const spotter_env* env) { return env && env->result.terminated; }

bool spotter_truncated(const spotter_env* env) { return env && env->result.truncated; }

const spotter_value* spotter_info(const spotter_env* env, const char* key) {
  if (!env || !key) return nullptr;
  // A lookup in the map would copy the key, which could throw.
  for (const auto& [name, value] : env->result.info) {
    if (name == key) return spotter::c_api::HandleOf(value);
  }
  return nullptr;
}

int64_t spotter_action_count(const spotter_env* env) {
  return env ? spotter::CountActions(env->environment.action_space()).value_or(0) : 0;
}

const char* spotter_action_name(const spotter_env* env, int64_t index) {
  if (!env || index < 0 || index >= std::ssize(env->action_names)) return nullptr;
  return env->action_names[index].c_str();
}
