#include "python/native/environment.h"

#include <utility>
#include <variant>

#include "base/io.h"
#include "base/status_macros.h"
#include "proto/extras.h"
#include "python/native/errors.h"
#include "python/native/events.h"
#include "python/native/gil.h"
#include "python/native/options.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"

namespace spotter::python {
namespace {

using Batch = std::vector<EpisodeSnapshot::TakenAction>;

// Skipping every action makes a snapshot cheap, where only its other fields are needed.
constexpr size_t kAllActions = SIZE_MAX;

// Returns the `steps` of a saved state, which name each action that has a name of its own.
nb::list StepsOf(const EpisodeSnapshot& snapshot) {
  nb::list steps;
  for (const EpisodeSnapshot::Call& call : snapshot.calls) {
    if (const auto* parameter = std::get_if<compiler_gym::SessionParameter>(&call)) {
      steps.append(nb::make_tuple(ToText(parameter->key()), ToText(parameter->value())));
      continue;
    }
    nb::list batch;
    for (const auto& [event, name] : std::get<Batch>(call)) {
      batch.append(!name.empty()             ? ToText(name)
                   : event.has_int64_value() ? nb::object(nb::int_(event.int64_value()))
                                             : ToDict(event));
    }
    steps.append(batch);
  }
  return steps;
}

nb::list ActionsOf(const EpisodeSnapshot& snapshot) {
  nb::list actions;
  for (const EpisodeSnapshot::Call& call : snapshot.calls) {
    if (!std::holds_alternative<Batch>(call)) continue;
    for (const EpisodeSnapshot::TakenAction& action : std::get<Batch>(call))
      actions.append(ToValue(action.event));
  }
  return actions;
}

nb::dict StartFields(EpisodeSnapshot snapshot) {
  nb::dict fields;
  if (snapshot.seed) fields["seed"] = *snapshot.seed;
  if (snapshot.seed_generator) fields["seed_generator"] = *snapshot.seed_generator;
  fields["options"] = ToValues(std::move(snapshot.options));
  fields["default_reward"] = snapshot.default_reward;
  return fields;
}

nb::object NameOrNone(const std::string* name) { return name ? ToText(*name) : nb::none(); }

}  // namespace

nb::tuple ToTuple(StepResult result) {
  return nb::make_tuple(ToValue(std::move(result.observation)), result.reward, result.terminated,
                        result.truncated, ToValues(std::move(result.info)),
                        result.action_had_no_effect, result.action_space_changed,
                        static_cast<int>(result.recovery));
}

EnvironmentHandle::EnvironmentHandle(std::shared_ptr<Environment> environment)
    : environment_(std::move(environment)), pid_(environment_->pid()) {}

EnvironmentHandle::~EnvironmentHandle() {
  const ReleasedGil gil;
  environment_ = nullptr;
}

template <typename Call>
auto EnvironmentHandle::Run(const Call& call, absl::Duration limit) {
  const auto close_if_asked = [&] {
    if (caller_.aborted() && caller_.state() == Caller::State::kIdle) Close();
  };
  try {
    pid_ = Idle().pid();
    auto result = Unwrap(caller_.Run([&] { return call(*environment_); }, limit));
    close_if_asked();
    return result;
  } catch (const nb::python_error&) {
    close_if_asked();
    throw;
  }
}

Environment& EnvironmentHandle::Idle() const {
  caller_.CheckIdle();
  return *environment_;
}

void EnvironmentHandle::StartStep(const nb::iterable& actions, nb::handle timeout, int ready_fd) {
  std::vector<Action> steps = ReadActions(actions);
  StepOptions options = ReadStepOptions(timeout);
  pid_ = Idle().pid();
  step_ = environment_->MultistepWithAsync(
      std::move(steps), std::move(options),
      [ready_fd](absl::StatusOr<StepResult>&) { WriteAll(ready_fd, "!"); });
  caller_.set_sent(true);
}

nb::tuple EnvironmentHandle::FinishStep(bool cancel) {
  if (!step_) Raise(internal::UsageError("no step has been started"));
  const Request<StepResult> request = *step_;
  step_.reset();
  if (cancel) request.Cancel();
  {
    const ReleasedGil gil;
    request.Wait().IgnoreError();
  }
  caller_.set_sent(false);
  FlushLog();
  return ToTuple(Unwrap(std::move(request.Wait())));
}

void EnvironmentHandle::Close() {
  if (caller_.inherited()) return;
  // The thread that is blocked in a call closes the environment once that call returns.
  if (caller_.state() == Caller::State::kBlocked) return caller_.Abort();
  if (step_) {
    const ReleasedGil gil;
    return internal::LogFailure(environment_->Close());
  }
  // An exception from close() would hide the one that a `with` block is ending for.
  caller_.Wait([&] { internal::LogFailure(environment_->Close()); });
  FlushLog();
}

pid_t EnvironmentHandle::pid() {
  if (caller_.state() == Caller::State::kIdle && !caller_.inherited()) pid_ = environment_->pid();
  return pid_;
}

EpisodeSnapshot EnvironmentHandle::Snapshot(size_t skipped_actions) const {
  return Unwrap(Idle().Snapshot(skipped_actions));
}

void EnvironmentHandle::Bind(nb::module_& module) {
  nb::class_<Event>(module, "Event")
      .def(
          "__init__", [](Event* self, nb::handle value) { new (self) Event(ToEvent(value)); },
          nb::arg().none())
      .def("value", [](const Event& self) { return ToValue(self); })
      .def("fields", [](const Event& self) { return ToDict(self); });

  using Self = EnvironmentHandle;
  nb::class_<Self> type(module, "Environment");
  type.def_static("make", [](const nb::dict& options, const nb::dict& choices) {
    const tasks::Arguments given = ReadOptions(options);
    const EpisodeOptions episodes = ReadEpisodeOptions(choices);
    return new Self(std::make_shared<Environment>(
        Unwrap(Caller().Run([&] { return Make(given.spec, given.service, episodes); }))));
  });

  type.def("reset", [](Self& self, const nb::dict& choices) {
    const EpisodeOptions changes = ReadEpisodeOptions(choices);
    return ToValue(self.Run([&](Environment& each) {
      absl::StatusOr<Event> first = each.Reset(changes);
      self.resets_ += first.ok();
      return first;
    }));
  });
  type.def(
      "step",
      [](Self& self, const nb::iterable& actions, nb::handle timeout) {
        const std::vector<Action> steps = ReadActions(actions);
        const StepOptions options = ReadStepOptions(timeout);
        return ToTuple(
            self.Run([&](Environment& each) { return each.MultistepWith(steps, options); }));
      },
      nb::arg(), nb::arg().none());
  type.def("step_and_observe", [](Self& self, const nb::iterable& actions,
                                  const nb::iterable& names, double seconds) {
    const std::vector<Action> steps = ReadActions(actions);
    const std::vector<std::string> wanted = ReadWords(names);
    StepResult result = self.Run([&](Environment& each) { return each.Multistep(steps, wanted); },
                                 absl::Seconds(seconds));
    nb::list values;
    for (Event& event : result.named_observations) values.append(ToValue(std::move(event)));
    return nb::make_tuple(values, result.done, result.action_had_no_effect,
                          result.action_space_changed);
  });
  type.def("observe", [](Self& self, const nb::str& name) {
    const std::string text = FromText(name);
    return ToValue(self.Run([&](Environment& each) { return each.Observe(text); }));
  });
  type.def(
      "observe_within",
      [](Self& self, const nb::str& name, nb::handle timeout) {
        StepOptions options = ReadStepOptions(timeout);
        options.observations = {FromText(name)};
        StepResult result =
            self.Run([&](Environment& each) { return each.MultistepWith({}, options); });
        return ToValue(std::move(result.named_observations.front()));
      },
      nb::arg(), nb::arg().none());
  type.def("reward", [](Self& self, const nb::str& name) {
    const std::string text = FromText(name);
    return self.Run([&](Environment& each) { return each.Reward(text); });
  });
  type.def("fork", [](Self& self, bool own_process) {
    Environment fork = self.Run(
        [&](Environment& each) { return own_process ? each.ForkIntoOwnProcess() : each.Fork(); });
    return new Self(std::make_shared<Environment>(std::move(fork)));
  });
  type.def("send_parameter", [](Self& self, const nb::str& key, const nb::str& value, bool keep) {
    const std::string key_text = FromText(key);
    const std::string value_text = FromText(value);
    const auto scope = keep ? ParameterScope::kEveryEpisode : ParameterScope::kThisEpisode;
    return ToText(self.Run(
        [&](Environment& each) { return each.SendParameter(key_text, value_text, scope); }));
  });
  type.def("restore", [](Self& self, const nb::dict& fields) {
    const EpisodeSnapshot snapshot = ReadSnapshot(fields);
    return ToTuple(self.Run([&](Environment& each) { return each.Restore(snapshot); }));
  });
  type.def("undo_step", [](Self& self) {
    self.Run([](Environment& each) -> absl::StatusOr<std::monostate> {
      RETURN_IF_ERROR(each.UndoStep());
      return std::monostate();
    });
  });
  type.def("start_step", &Self::StartStep, nb::arg(), nb::arg().none(), nb::arg());
  type.def("finish_step", &Self::FinishStep);
  type.def("close", &Self::Close);

  type.def("pid", &Self::pid);
  type.def("resets", [](Self& self) { return self.resets_; });
  type.def("episode_reward", [](Self& self) { return self.Idle().episode_reward(); });
  type.def("actions_since",
           [](Self& self, size_t count) { return ActionsOf(self.Snapshot(count)); });
  type.def("journal", [](Self& self) { return StepsOf(self.Snapshot(0)); });
  type.def("fingerprints", [](Self& self) {
    nb::dict hashes;
    for (const auto& [name, hash] : self.Snapshot(kAllActions).fingerprints)
      hashes[ToText(name)] = hash;
    return hashes;
  });
  type.def("kept_parameters", [](Self& self) {
    nb::dict values;
    for (const auto& kept : self.Snapshot(kAllActions).kept_parameters)
      values[ToText(kept.key())] = ToText(kept.value());
    return values;
  });
  type.def("parameters_at_reset",
           [](Self& self) { return self.Snapshot(kAllActions).parameters_at_reset; });
  type.def("start_fields", [](Self& self) { return StartFields(self.Snapshot(kAllActions)); });
  type.def("reset_info", [](Self& self) { return ToValues(self.Idle().reset_info()); });
  type.def("traits", [](Self& self) { return ToDict(internal::TraitsOf(self.Idle().spaces())); });
  type.def("recoveries", [](Self& self) { return self.Idle().recoveries(); });
  type.def("compiler_version", [](Self& self) { return ToText(self.Idle().compiler_version()); });
  type.def("placement", [](Self& self) { return ToDict(self.Idle().placement()); });
  type.def("benchmark", [](Self& self) { return BenchmarkFields(self.Idle().benchmark()); });
  type.def("spaces", [](Self& self) { return ToDict(self.Idle().spaces()); });
  type.def("action_space", [](Self& self) {
    const ActionSpace& space = self.Idle().action_space();
    // The protocol has two ways to name actions, and Python need know only one.
    const bool other_way = space.space().has_any_value() && CountActions(space);
    return other_way ? ToDict(NamedActions(space.name(), ActionNames(space))) : ToDict(space);
  });
  type.def("action_aliases", [](Self& self) {
    nb::dict names;
    for (const auto& [alias, name] : self.Idle().spec().action_aliases)
      names[ToText(alias)] = ToText(name);
    return names;
  });
  type.def("first_action_space",
           [](Self& self) { return ToText(self.Snapshot(kAllActions).action_space); });
  type.def("rewards", [](Self& self) {
    nb::dict observations;
    for (const RewardSpace& reward : self.Idle().reward_spaces())
      observations[ToText(reward.name)] = ToText(reward.observation);
    return observations;
  });
  type.def("selection", [](Self& self) {
    Environment& each = self.Idle();
    return nb::make_tuple(
        each.spaces_id(),
        NameOrNone(each.observation_space() ? &each.observation_space()->name() : nullptr),
        NameOrNone(each.reward_space() ? &each.reward_space()->name : nullptr));
  });
}

}  // namespace spotter::python
