#include "supervisor/env/environment_impl.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/launch/device_choice.h"
#include "supervisor/model/benchmark.h"
#include "supervisor/model/file_uri.h"

namespace spotter::internal {
namespace {

using compiler_gym::SessionParameter;

// Returns the service's indices of the `named` observations, the selected one and the selected
// reward's. The reward's is always last, and is not repeated if it is last already.
std::vector<int> ObservationsToRequest(const Setup& setup, std::vector<int> named) {
  if (setup.selection.observation) named.push_back(*setup.selection.observation);
  for (int& index : named) index = setup.catalog->BaseOf(index);
  if (setup.selection.reward) {
    const int index = setup.catalog->reward_observations[*setup.selection.reward];
    if (named.empty() || named.back() != index) named.push_back(index);
  }
  return named;
}

// Returns the actions under their own names. If none is an alias the result is empty, which saves
// most steps a copy.
std::vector<Action> ResolveAliases(const std::vector<Action>& actions,
                                   const std::map<std::string, std::string>& aliases) {
  std::vector<Action> renamed;
  for (size_t i = 0; i < actions.size(); ++i) {
    const auto* name = std::get_if<std::string>(&actions[i].value);
    const auto alias = name ? aliases.find(*name) : aliases.end();
    if (alias == aliases.end()) continue;
    if (renamed.empty()) renamed = actions;
    renamed[i] = alias->second;
  }
  return renamed;
}

// A reward that is not deterministic is taken to be a timing.
bool IsTiming(const SpaceCatalog& catalog, int observation) {
  return !catalog.spaces.observation_space_list(observation).deterministic() &&
         std::ranges::count(catalog.reward_observations, observation) > 0;
}

std::map<std::string, uint64_t> FingerprintsByName(const Episode& episode,
                                                   const SpaceCatalog& catalog) {
  std::map<std::string, uint64_t> by_name;
  for (const auto& [index, hash] : episode.fingerprints())
    by_name[index < 0 ? "" : catalog.spaces.observation_space_list(index).name()] = hash;
  return by_name;
}

}  // namespace

absl::StatusOr<Environment> EnvironmentImpl::Start(std::shared_ptr<Launcher> launcher,
                                                   const EpisodeOptions& choices,
                                                   std::shared_ptr<DeviceTurns> turns) {
  Environment environment(new EnvironmentImpl(std::move(launcher), std::move(turns)));
  EnvironmentImpl& impl = *environment.impl_;
  Setup& defaults = impl.current_.setup;
  defaults.names.seed = choices.seed;
  defaults.names.options = choices.options;
  if (!impl.spec().observation_space.empty())
    defaults.names.observation_space = impl.spec().observation_space;
  if (!impl.spec().action_space.empty()) defaults.names.action_space = impl.spec().action_space;
  for (const auto& [key, value] : impl.spec().parameters) {
    SessionParameter& parameter = defaults.parameters.emplace_back();
    parameter.set_key(key);
    parameter.set_value(value);
  }
  ASSIGN_OR_RETURN(Setup setup, impl.Reconfigure(choices));
  impl.Adopt({std::move(setup)});
  return environment;
}

EnvironmentImpl::~EnvironmentImpl() { LogFailure(Close()); }

absl::StatusOr<Event> EnvironmentImpl::Reset(const EpisodeOptions& changes) {
  RETURN_IF_ERROR(CheckOpen());
  ASSIGN_OR_RETURN(Gate::Pass turn, AwaitTurn(current_.setup));
  EpisodeState state;
  ASSIGN_OR_RETURN(state.setup, Reconfigure(changes));
  ASSIGN_OR_RETURN(state.episode, NewEpisode(state.setup));
  state.parameters_at_reset = state.setup.parameters.size();
  turn = nullptr;
  ASSIGN_OR_RETURN(StepResult first, Advance(state, {}));
  Adopt(std::move(state));
  return std::move(first.observation);
}

absl::StatusOr<StepResult> EnvironmentImpl::Multistep(const std::vector<Action>& actions,
                                                      const StepOptions& options) {
  RETURN_IF_ERROR(CheckInEpisode());
  if (options.timeout && *options.timeout <= absl::ZeroDuration())
    return UsageError("a step's timeout must be above zero");
  std::vector<int> named;
  for (const std::string& name : options.observations) {
    ASSIGN_OR_RETURN(named.emplace_back(), current_.setup.catalog->FindObservation(name));
  }
  current_.can_undo = false;
  current_.episode->SetMark(current_.before_step.mark);
  current_.before_step.reward_readings = current_.rewards.readings;
  current_.before_step.total_reward = current_.total_reward;
  absl::StatusOr<StepResult> result = Advance(current_, actions, named, options.timeout);
  if (!result.ok()) {
    // If a derived observation failed, the service has already taken the actions, so undo them.
    if (current_.episode->journal().entries().size() > current_.before_step.mark.entries)
      current_.episode->Rewind(current_.before_step.mark);
    return result;
  }
  current_.can_undo = true;
  result->recovery = std::exchange(recoveries_.unreported, Recovery::kNone);
  return result;
}

absl::Status EnvironmentImpl::UndoStep() {
  RETURN_IF_ERROR(CheckInEpisode());
  if (!std::exchange(current_.can_undo, false)) return UsageError("there is no step to undo");
  current_.episode->Rewind(current_.before_step.mark);
  current_.rewards.readings = current_.before_step.reward_readings;
  current_.total_reward = current_.before_step.total_reward;
  current_.done = false;
  return absl::OkStatus();
}

absl::StatusOr<Event> EnvironmentImpl::Observe(std::string_view name) {
  RETURN_IF_ERROR(CheckInEpisode());
  return Observe(current_, name);
}

absl::StatusOr<double> EnvironmentImpl::Reward(std::string_view name) {
  RETURN_IF_ERROR(CheckInEpisode());
  const SpaceCatalog& catalog = *current_.setup.catalog;
  ASSIGN_OR_RETURN(const int reward, catalog.FindReward(name));
  const std::vector<int> observations = {catalog.reward_observations[reward]};
  ASSIGN_OR_RETURN(const Gate::Pass turn, AwaitTurn(current_.setup, observations));
  const auto read = [&](Episode& episode) -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(const Episode::Stepped stepped,
                     episode.Step({}, observations, /*rewarded=*/true));
    return current_.rewards.Read(catalog.rewards[reward],
                                 AsNumber(stepped.reply.observation(0)).value_or(0), episode);
  };
  if (!current_.rewards.readings.contains(std::string(name))) {
    // Reset() measures only the selected reward, so another's starting value is found now.
    ASSIGN_OR_RETURN(const std::unique_ptr<Episode> untouched, NewEpisode(current_.setup));
    RETURN_IF_ERROR(read(*untouched).status());
  }
  RETURN_IF_ERROR(current_.rewards.FindScale(catalog, reward, *current_.episode));
  return read(*current_.episode);
}

absl::StatusOr<Environment> EnvironmentImpl::Fork(bool own_process) {
  RETURN_IF_ERROR(CheckOpen());
  if (own_process && !spec().address.empty())
    return UsageError(
        "Spotter cannot give a fork its own process of a service that it did not start");
  ASSIGN_OR_RETURN(const Gate::Pass turn, AwaitTurn(current_.setup));
  Environment fork(new EnvironmentImpl(launcher_, turns_));
  EpisodeState copy{current_.setup,        nullptr,       current_.rewards,
                    current_.total_reward, current_.done, current_.parameters_at_reset};
  if (own_process) {
    ASSIGN_OR_RETURN(copy.setup.restarter,
                     Restarter::Start(launcher_, current_.setup.restarter->device()));
  }
  if (current_.episode) {
    ASSIGN_OR_RETURN(copy.episode,
                     current_.episode->Fork(copy.setup.restarter, fork.impl_->recoveries_));
  }
  copy.setup.restarter->AddUser();
  fork.impl_->current_ = std::move(copy);
  fork.impl_->seeds_ = seeds_;
  return fork;
}

absl::StatusOr<std::string> EnvironmentImpl::SendParameter(std::string_view key,
                                                           std::string_view value,
                                                           ParameterScope scope) {
  RETURN_IF_ERROR(scope == ParameterScope::kEveryEpisode ? CheckOpen() : CheckInEpisode());
  if (ValidUtf8(key) != key || ValidUtf8(value) != value)
    return UsageError("a parameter's key and value must be UTF-8");
  ASSIGN_OR_RETURN(const Gate::Pass turn, AwaitTurn(current_.setup));
  SessionParameter parameter;
  parameter.set_key(key);
  parameter.set_value(value);
  // Only a session can check a parameter and reply to it.
  std::unique_ptr<Episode> trial;
  if (!current_.episode) {
    ASSIGN_OR_RETURN(trial, NewEpisode(current_.setup));
  }
  ASSIGN_OR_RETURN(std::string reply, (trial ? trial : current_.episode)->SendParameter(parameter));
  if (scope == ParameterScope::kEveryEpisode) {
    std::erase_if(current_.setup.parameters,
                  [&](const SessionParameter& older) { return older.key() == key; });
    current_.setup.parameters.push_back(std::move(parameter));
  }
  return reply;
}

EpisodeSnapshot EnvironmentImpl::Snapshot(size_t skipped_actions) const {
  const auto& [catalog, selection] = std::tie(*current_.setup.catalog, current_.setup.selection);
  EpisodeSnapshot snapshot{.benchmark = skipped_actions ? nullptr : current_.setup.benchmark,
                           .kept_parameters = current_.setup.parameters,
                           .in_episode = current_.episode != nullptr,
                           .parameters_at_reset = current_.parameters_at_reset,
                           .reward_readings = current_.rewards.readings,
                           .default_reward = selection.service_reward};
  if (const auto& start = current_.setup.start) {
    snapshot.seed = start->seed();
    snapshot.options = {start->options().begin(), start->options().end()};
    snapshot.seed_generator = seeds_.state;
  }
  if (!catalog.spaces.action_space_list().empty())
    snapshot.action_space = catalog.spaces.action_space_list(selection.action_space).name();
  if (selection.observation)
    snapshot.observation_space =
        catalog.spaces.observation_space_list(*selection.observation).name();
  if (selection.reward) snapshot.reward_space = catalog.rewards[*selection.reward].name;
  if (!current_.episode) return snapshot;
  snapshot.calls = current_.episode->journal().ToCalls(skipped_actions);
  snapshot.fingerprints = FingerprintsByName(*current_.episode, catalog);
  return snapshot;
}

absl::StatusOr<StepResult> EnvironmentImpl::Restore(const EpisodeSnapshot& snapshot) {
  RETURN_IF_ERROR(snapshot.benchmark ? CheckOpen() : CheckInEpisode());
  if (!snapshot.benchmark) return Replay(current_, snapshot, 0);
  EpisodeOptions choices{
      *snapshot.benchmark, {}, snapshot.observation_space, snapshot.reward_space, snapshot.seed,
      snapshot.options};
  if (!snapshot.action_space.empty()) choices.action_space = snapshot.action_space;
  EpisodeState state;
  ASSIGN_OR_RETURN(state.setup, Reconfigure(choices));
  if (snapshot.seed_generator) seeds_.state = *snapshot.seed_generator;
  if (snapshot.default_reward) {
    state.setup.names.reward_space.reset();
    ASSIGN_OR_RETURN(state.setup.selection, state.setup.catalog->Select(state.setup.names));
  }
  StepResult result;
  if (snapshot.in_episode) {
    state.setup.parameters.clear();
    for (const EpisodeSnapshot::Call& call : snapshot.calls) {
      const auto* parameter = std::get_if<SessionParameter>(&call);
      if (!parameter || state.setup.parameters.size() == snapshot.parameters_at_reset) break;
      state.setup.parameters.push_back(*parameter);
    }
    state.parameters_at_reset = state.setup.parameters.size();
    ASSIGN_OR_RETURN(state.episode, NewEpisode(state.setup));
    RETURN_IF_ERROR(Advance(state, {}).status());
    ASSIGN_OR_RETURN(result, Replay(state, snapshot, state.parameters_at_reset));
  }
  state.setup.parameters = snapshot.kept_parameters;
  for (const auto& [name, value] : snapshot.reward_readings) state.rewards.readings[name] = value;
  // The snapshot's readings come from another session.
  state.rewards.sessions.clear();
  Adopt(std::move(state));
  return result;
}

absl::Status EnvironmentImpl::Close() {
  if (!current_.setup.restarter) return absl::OkStatus();
  last_placement_ = PlacementOf(current_.setup);
  const std::shared_ptr<Restarter> restarter = std::move(current_.setup.restarter);
  if (current_.episode && restarter->has_one_user() && spec().address.empty())
    current_.episode->ForgetSession();
  current_.episode = nullptr;
  return restarter->RemoveUser() ? restarter->Stop() : absl::OkStatus();
}

absl::Status EnvironmentImpl::CheckOpen() const {
  return current_.setup.restarter ? absl::OkStatus() : ClosedError("environment");
}

absl::Status EnvironmentImpl::CheckInEpisode() const {
  RETURN_IF_ERROR(CheckOpen());
  if (current_.episode) return absl::OkStatus();
  return UsageError("no episode has been started", "Call " + ResetName() + " first.");
}

absl::Status EnvironmentImpl::AwaitRequests() {
  if (mark_.inherited()) return InheritedError();
  requests_.Drain();
  return absl::OkStatus();
}

absl::StatusOr<Setup> EnvironmentImpl::Reconfigure(const EpisodeOptions& changes) {
  std::shared_ptr<const Benchmark> benchmark = current_.setup.benchmark;
  if (changes.benchmark) {
    if (changes.benchmark->uri().empty()) return UsageError("the benchmark has no URI");
    Benchmark given = *changes.benchmark;
    given.set_uri(BenchmarkFromUri(given.uri()).uri());
    ASSIGN_OR_RETURN(given, ReadFileUri(std::move(given)));
    benchmark = std::make_shared<Benchmark>(std::move(given));
  }
  const std::string uri = benchmark ? benchmark->uri() : "";
  ASSIGN_OR_RETURN(std::shared_ptr<Restarter> restarter, ChooseService(uri));
  RETURN_IF_ERROR(CheckCpuIsAllowed(spec(), launcher_->options(), uri));

  Setup setup = current_.setup;
  setup.restarter = std::move(restarter);
  const std::shared_ptr<RunningService> service = setup.restarter->current().service;
  if (!setup.catalog || setup.identity != service->identity()) {
    ASSIGN_OR_RETURN(SpaceCatalog catalog, SpaceCatalog::Create(spec(), service->spaces()));
    setup.catalog = std::make_shared<SpaceCatalog>(std::move(catalog));
    setup.identity = service->identity();
  }
  setup.benchmark =
      benchmark ? benchmark
                : std::make_shared<Benchmark>(DefaultBenchmark(spec(), service->placement()));
  if (changes.benchmark || !setup.prepared_benchmark) {
    setup.prepared_benchmark = setup.benchmark;
    if (spec().prepare_benchmark) {
      ASSIGN_OR_RETURN(std::optional<Benchmark> prepared,
                       spec().prepare_benchmark(*setup.benchmark, launcher_->options()));
      if (prepared) setup.prepared_benchmark = std::make_shared<Benchmark>(*std::move(prepared));
    }
  }
  if (changes.action_space) setup.names.action_space = changes.action_space;
  if (changes.observation_space) setup.names.observation_space = changes.observation_space;
  if (changes.reward_space) setup.names.reward_space = changes.reward_space;
  ASSIGN_OR_RETURN(setup.selection, setup.catalog->Select(setup.names));
  ASSIGN_OR_RETURN(setup.start, ChooseStart(setup, changes));
  return setup;
}

absl::StatusOr<std::shared_ptr<const extras::Start>> EnvironmentImpl::ChooseStart(
    const Setup& setup, const EpisodeOptions& changes) {
  const std::optional<EventMap>& options = changes.options ? changes.options : setup.names.options;
  if (!setup.catalog->traits.takes_seed()) {
    if (!options || options->empty()) return nullptr;
    return UsageError(absl::StrCat("the service takes no options, and so not \"",
                                   ValidUtf8(options->begin()->first), "\""));
  }
  auto start = std::make_shared<extras::Start>();
  if (changes.seed) seeds_.state = *changes.seed;
  const std::optional<uint64_t> seed = changes.seed ? changes.seed : setup.names.seed;
  start->set_seed(seed ? *seed : seeds_.Draw());
  if (options) start->mutable_options()->insert(options->begin(), options->end());
  return start;
}

absl::StatusOr<std::shared_ptr<Restarter>> EnvironmentImpl::ChooseService(std::string_view uri) {
  Restarter* const current = current_.setup.restarter.get();
  const bool can_run_it =
      current && (current->device() != Device::kCpu || DeviceOf(spec(), uri) != Device::kCuda);
  if (can_run_it && !current->IsDueForRecycling()) {
    absl::Status revived = current->EnsureRunningForReset().status();
    if (revived.ok()) return current_.setup.restarter;
    // Between episodes, the environment may go to another kind of device.
    if (GetServiceError(revived).phase() != ServiceError::PLACE ||
        launcher_->options().device != Device::kAuto) {
      return revived;
    }
  }
  ASSIGN_OR_RETURN(const Device device, DeviceToStartOn(spec(), launcher_->options(), uri));
  // The new service may need the old one's place. If this Reset() fails, the old episode is
  // replayed.
  if (current && current->has_one_user() && (can_run_it || launcher_->options().recovery.enabled)) {
    Log(LogLevel::kInfo, "replacing " + current->current().service->name());
    LogFailure(current->Stop());
  }
  return Restarter::Start(launcher_, device);
}

void EnvironmentImpl::Adopt(EpisodeState state) {
  state.setup.restarter->AddUser();
  if (state.episode) state.setup.restarter->CountEpisode();
  if (current_.setup.restarter) current_.setup.restarter->RemoveUser();
  recoveries_.unreported = Recovery::kNone;
  current_ = std::move(state);
}

absl::StatusOr<std::unique_ptr<Episode>> EnvironmentImpl::NewEpisode(const Setup& setup) {
  auto episode = std::make_unique<Episode>(setup.restarter, setup.prepared_benchmark,
                                           setup.selection.action_space, setup.start, recoveries_);
  for (const SessionParameter& parameter : setup.parameters)
    RETURN_IF_ERROR(episode->SendParameter(parameter).status());
  return episode;
}

absl::StatusOr<StepResult> EnvironmentImpl::Advance(EpisodeState& state,
                                                    const std::vector<Action>& actions,
                                                    const std::vector<int>& named,
                                                    std::optional<absl::Duration> timeout) const {
  if (state.done)
    return UsageError("the episode has ended", "Call " + ResetName() + " to start another.");
  const auto& [catalog, selection] = std::tie(*state.setup.catalog, state.setup.selection);
  const std::vector<Action> renamed = ResolveAliases(actions, spec().action_aliases);
  const std::vector<int> observations = ObservationsToRequest(state.setup, named);
  ASSIGN_OR_RETURN(const Gate::Pass turn, AwaitTurn(state.setup, observations));
  if (selection.reward && !actions.empty())
    RETURN_IF_ERROR(state.rewards.FindScale(catalog, *selection.reward, *state.episode));
  ASSIGN_OR_RETURN(Episode::Stepped stepped,
                   state.episode->Step(renamed.empty() ? actions : renamed, observations,
                                       selection.reward.has_value(), timeout));
  auto& [reply, outcome] = stepped;
  StepResult result{
      .done = reply.end_of_session(),
      .action_had_no_effect = reply.action_had_no_effect(),
      .action_space_changed = reply.has_new_action_space(),
      .terminated = outcome.truncated() ? outcome.terminated() : reply.end_of_session(),
      .truncated = outcome.truncated() && reply.end_of_session()};
  for (auto& [key, value] : *outcome.mutable_info()) result.info[key] = std::move(value);
  if (outcome.has_reward()) result.service_reward = outcome.reward();
  const double measured =
      selection.reward ? AsNumber(*reply.observation().rbegin()).value_or(0) : 0;
  auto value = reply.mutable_observation()->begin();
  for (const int index : named) {
    ASSIGN_OR_RETURN(result.named_observations.emplace_back(),
                     Derive(state.setup, index, std::move(*value++)));
  }
  if (selection.observation) {
    ASSIGN_OR_RETURN(result.observation,
                     Derive(state.setup, *selection.observation, std::move(*value)));
  }
  if (selection.reward)
    result.reward =
        state.rewards.Read(catalog.rewards[*selection.reward], measured, *state.episode);
  if (selection.service_reward && outcome.has_reward()) result.reward = outcome.reward();
  state.total_reward += result.reward;
  state.done = result.done;
  return result;
}

absl::StatusOr<Event> EnvironmentImpl::Observe(const EpisodeState& state,
                                               std::string_view name) const {
  ASSIGN_OR_RETURN(const int index, state.setup.catalog->FindObservation(name));
  ASSIGN_OR_RETURN(const Gate::Pass turn, AwaitTurn(state.setup, {index}));
  ASSIGN_OR_RETURN(Episode::Stepped stepped,
                   state.episode->Step({}, {state.setup.catalog->BaseOf(index)}));
  return Derive(state.setup, index, std::move(*stepped.reply.mutable_observation(0)));
}

absl::StatusOr<Event> EnvironmentImpl::Derive(const Setup& setup, int index, Event base) const {
  const auto found = setup.catalog->derivations.find(index);
  if (found == setup.catalog->derivations.end()) return base;
  return found->second.derive(std::move(base), *setup.benchmark, launcher_->options());
}

absl::StatusOr<StepResult> EnvironmentImpl::Replay(EpisodeState& state,
                                                   const EpisodeSnapshot& snapshot,
                                                   size_t first) const {
  const double reward_before = state.total_reward;
  StepResult result;
  bool observed = false;
  for (const EpisodeSnapshot::Call& call : std::span(snapshot.calls).subspan(first)) {
    if (const auto* parameter = std::get_if<SessionParameter>(&call)) {
      RETURN_IF_ERROR(state.episode->SendParameter(*parameter).status());
      observed = false;
    } else {
      std::vector<Action> actions;
      for (const auto& [event, name] : std::get<0>(call))
        actions.push_back(name.empty() ? Action(event) : Action(name));
      ASSIGN_OR_RETURN(result, Advance(state, actions));
      observed = true;
    }
  }
  const SpaceCatalog& catalog = *state.setup.catalog;
  if (const std::optional<int> selected = state.setup.selection.observation;
      selected && !observed) {
    ASSIGN_OR_RETURN(result.observation,
                     Observe(state, catalog.spaces.observation_space_list(*selected).name()));
  }
  result.reward = state.total_reward - reward_before;

  for (const auto& [name, expected] : snapshot.fingerprints) {
    if (!name.empty() && !FingerprintsByName(*state.episode, catalog).contains(name))
      RETURN_IF_ERROR(Observe(state, name).status());
    const auto found = FingerprintsByName(*state.episode, catalog);
    if (!found.contains(name) || found.at(name) == expected) continue;
    return ToStatus(
        NewError(ServiceError::CALL, ServiceError::REPLAY_DIVERGED,
                 absl::StrCat("after the same actions on ", state.setup.benchmark->uri(), ", ",
                              name.empty() ? "the state" : name, " is not the same"),
                 "The service may be another version, or not deterministic. A saved state is "
                 "applied without this check."));
  }
  return result;
}

Placement EnvironmentImpl::PlacementOf(const Setup& setup) const {
  Placement placement = setup.restarter->current().service->placement();
  if (placement.device() == Placement::CUDA &&
      DeviceOf(spec(), setup.benchmark->uri()) == Device::kCpu) {
    placement.set_device(Placement::CPU);
    placement.clear_gpus();
  }
  return placement;
}

absl::StatusOr<Gate::Pass> EnvironmentImpl::AwaitTurn(const Setup& setup,
                                                      const std::vector<int>& observations) const {
  const auto is_timing = [&](int index) { return IsTiming(*setup.catalog, index); };
  if (!turns_ || std::ranges::none_of(setup.catalog->reward_observations, is_timing))
    return nullptr;
  Gate::Pass pass =
      turns_->GateOf(PlacementOf(setup))
          .Enter(std::ranges::any_of(observations, is_timing) ? Gate::kAlone : Gate::kTogether,
                 Deadline(absl::InfiniteDuration(), launcher_->options().cancellation.get()));
  if (pass) return pass;
  return CancelledError(ServiceError::CALL,
                        "the call was cancelled as it waited for its turn on the device");
}

}  // namespace spotter::internal
