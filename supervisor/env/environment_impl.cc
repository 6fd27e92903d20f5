#include "supervisor/env/environment_impl.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/text.h"
#include "supervisor/guest/log.h"
#include "supervisor/launch/device_choice.h"
#include "supervisor/model/benchmark.h"

namespace spotter::internal {
namespace {

using compiler_gym::SessionParameter;
using compiler_gym::StepReply;

// The selected observation first and the selected reward's last. They may be one and the same.
std::vector<int> SelectedObservations(const Setup& setup) {
  std::vector<int> indices;
  if (setup.selection.observation) indices.push_back(*setup.selection.observation);
  if (setup.selection.reward) {
    const int index = setup.catalog->reward_observations[*setup.selection.reward];
    if (index != setup.selection.observation) indices.push_back(index);
  }
  return indices;
}

// Empty if none of them is an alias, as is usual.
std::vector<Action> Rename(const std::vector<Action>& actions,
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

}  // namespace

absl::StatusOr<std::unique_ptr<EnvironmentImpl>> EnvironmentImpl::Start(
    std::shared_ptr<Launcher> launcher, const EpisodeOptions& choices,
    std::shared_ptr<DeviceTurns> turns) {
  std::unique_ptr<EnvironmentImpl> impl(new EnvironmentImpl(std::move(launcher), std::move(turns)));
  impl->setup_.names.observation_space = impl->spec().observation_space;
  ASSIGN_OR_RETURN(impl->setup_, impl->Reconfigure(choices));
  return impl;
}

absl::StatusOr<Event> EnvironmentImpl::Reset(const EpisodeOptions& changes) {
  RETURN_IF_ERROR(CheckOpen());
  // The old episode is given up only once the new one stands.
  ASSIGN_OR_RETURN(Gate::Pass turn, AwaitTurn(setup_));
  ASSIGN_OR_RETURN(Setup setup, Reconfigure(changes));
  ASSIGN_OR_RETURN(std::unique_ptr<Episode> episode, NewEpisode(setup));
  const std::vector<int> observations = SelectedObservations(setup);
  turn = nullptr;
  ASSIGN_OR_RETURN(turn, AwaitTurn(setup, observations));
  Progress progress;
  ASSIGN_OR_RETURN(StepResult first, TakeStep(setup, *episode, {}, observations, progress));
  setup.restarter->CountEpisode();
  recoveries_.unreported = Recovery::kNone;
  episode_ = std::move(episode);
  setup_ = std::move(setup);
  progress_ = std::move(progress);
  return std::move(first.observation);
}

absl::StatusOr<StepResult> EnvironmentImpl::Multistep(const std::vector<Action>& given) {
  RETURN_IF_ERROR(CheckInEpisode());
  const std::vector<Action> renamed = Rename(given, spec().action_aliases);
  const std::vector<Action>& actions = renamed.empty() ? given : renamed;
  if (progress_.done) return UsageError("the episode has ended", "Call Reset() to start another.");
  const std::vector<int> observations = SelectedObservations(setup_);
  ASSIGN_OR_RETURN(const Gate::Pass turn, AwaitTurn(setup_, observations));
  ASSIGN_OR_RETURN(StepResult result,
                   TakeStep(setup_, *episode_, actions, observations, progress_));
  result.recovery = std::exchange(recoveries_.unreported, Recovery::kNone);
  return result;
}

absl::StatusOr<Event> EnvironmentImpl::Observe(std::string_view name) {
  RETURN_IF_ERROR(CheckInEpisode());
  ASSIGN_OR_RETURN(const int index, setup_.catalog->FindObservation(name));
  ASSIGN_OR_RETURN(const Gate::Pass turn, AwaitTurn(setup_, {index}));
  ASSIGN_OR_RETURN(StepReply reply, episode_->Step({}, {index}));
  return std::move(*reply.mutable_observation(0));
}

absl::StatusOr<double> EnvironmentImpl::Reward(std::string_view name) {
  RETURN_IF_ERROR(CheckInEpisode());
  ASSIGN_OR_RETURN(const int reward, setup_.catalog->FindReward(name));
  const std::vector<int> observations = {setup_.catalog->reward_observations[reward]};
  ASSIGN_OR_RETURN(const Gate::Pass turn, AwaitTurn(setup_, observations));
  const auto read = [&](Episode& episode) -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(const StepReply reply, episode.Step({}, observations));
    return ReadReward(setup_, reward, reply, progress_);
  };
  if (!progress_.last_read.contains(reward)) {
    // Reset() measures only the selected reward, so another's starting value is found now.
    ASSIGN_OR_RETURN(const std::unique_ptr<Episode> untouched, NewEpisode(setup_));
    RETURN_IF_ERROR(read(*untouched).status());
  }
  RETURN_IF_ERROR(FindScale(setup_, reward, *episode_, progress_));
  return read(*episode_);
}

absl::StatusOr<std::unique_ptr<EnvironmentImpl>> EnvironmentImpl::Fork(bool own_process) {
  RETURN_IF_ERROR(CheckOpen());
  if (own_process && !spec().address.empty())
    return UsageError(
        "Spotter cannot give a fork its own process of a service that it did not start");
  ASSIGN_OR_RETURN(const Gate::Pass turn, AwaitTurn(setup_));
  std::unique_ptr<EnvironmentImpl> fork(new EnvironmentImpl(launcher_, turns_));
  fork->setup_ = setup_;
  fork->progress_ = progress_;
  if (own_process) {
    ASSIGN_OR_RETURN(fork->setup_.restarter,
                     Restarter::Start(launcher_, setup_.restarter->device()));
  }
  if (episode_) {
    ASSIGN_OR_RETURN(fork->episode_, episode_->Fork(fork->setup_.restarter, fork->recoveries_));
  }
  return fork;
}

absl::StatusOr<std::string> EnvironmentImpl::SendParameter(std::string_view key,
                                                           std::string_view value,
                                                           ParameterScope scope) {
  RETURN_IF_ERROR(scope == ParameterScope::kEveryEpisode ? CheckOpen() : CheckInEpisode());
  if (ValidUtf8(key) != key || ValidUtf8(value) != value)
    return UsageError("a parameter's key and value must be UTF-8");
  ASSIGN_OR_RETURN(const Gate::Pass turn, AwaitTurn(setup_));
  SessionParameter parameter;
  parameter.set_key(key);
  parameter.set_value(value);
  // Only a session can check a parameter and reply to it.
  std::unique_ptr<Episode> trial;
  if (!episode_) {
    ASSIGN_OR_RETURN(trial, NewEpisode(setup_));
  }
  ASSIGN_OR_RETURN(std::string reply, (trial ? trial : episode_)->SendParameter(parameter));
  if (scope == ParameterScope::kEveryEpisode) {
    std::erase_if(setup_.parameters,
                  [&](const SessionParameter& older) { return older.key() == key; });
    setup_.parameters.push_back(std::move(parameter));
  }
  return reply;
}

absl::Status EnvironmentImpl::Close() {
  if (!setup_.restarter) return absl::OkStatus();
  last_placement_ = placement();
  DropEpisode();
  const std::shared_ptr<Restarter> restarter = std::move(setup_.restarter);
  return restarter.use_count() == 1 ? restarter->Stop() : absl::OkStatus();
}

Placement EnvironmentImpl::placement() const {
  return setup_.restarter ? PlacementOf(setup_) : last_placement_;
}

pid_t EnvironmentImpl::pid() const {
  return setup_.restarter ? setup_.restarter->current().service->pid() : 0;
}

absl::Status EnvironmentImpl::CheckOpen() const {
  if (setup_.restarter) return absl::OkStatus();
  return ToStatus(
      NewError(ServiceError::CALL, ServiceError::CLOSED, "this environment has been closed"));
}

absl::Status EnvironmentImpl::CheckInEpisode() const {
  RETURN_IF_ERROR(CheckOpen());
  return episode_ ? absl::OkStatus()
                  : UsageError("no episode has been started", "Call Reset() first.");
}

bool EnvironmentImpl::IsSoleOwner() const {
  return setup_.restarter.use_count() == (episode_ ? 2 : 1);
}

void EnvironmentImpl::DropEpisode() {
  // The service is about to be stopped anyway.
  if (episode_ && IsSoleOwner() && spec().address.empty()) episode_->ForgetSession();
  episode_ = nullptr;
}

absl::StatusOr<Setup> EnvironmentImpl::Reconfigure(const EpisodeOptions& changes) {
  std::shared_ptr<const Benchmark> benchmark = setup_.benchmark;
  if (changes.benchmark) {
    if (changes.benchmark->uri().empty()) return UsageError("the benchmark has no URI");
    auto given = std::make_shared<Benchmark>(*changes.benchmark);
    given->set_uri(BenchmarkFromUri(given->uri()).uri());
    benchmark = std::move(given);
  }
  const std::string uri = benchmark ? benchmark->uri() : "";
  ASSIGN_OR_RETURN(std::shared_ptr<Restarter> restarter, Provision(uri));
  RETURN_IF_ERROR(CheckCpuIsAllowed(spec(), launcher_->options(), uri));

  Setup setup = setup_;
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
  if (changes.action_space) setup.names.action_space = changes.action_space;
  if (changes.observation_space) setup.names.observation_space = changes.observation_space;
  if (changes.reward_space) setup.names.reward_space = changes.reward_space;
  ASSIGN_OR_RETURN(setup.selection, setup.catalog->Select(setup.names));
  return setup;
}

absl::StatusOr<std::shared_ptr<Restarter>> EnvironmentImpl::Provision(std::string_view uri) {
  Restarter* const current = setup_.restarter.get();
  const bool can_run_it =
      current && (current->device() != Device::kCpu || DeviceOf(spec(), uri) != Device::kCuda);
  if (can_run_it && !current->IsDueForRecycling()) {
    absl::Status revived = current->EnsureRunningForReset().status();
    if (revived.ok()) return setup_.restarter;
    // Between episodes it may go to another kind of device.
    if (GetServiceError(revived).phase() != ServiceError::PLACE ||
        launcher_->options().device != Device::kAuto) {
      return revived;
    }
  }
  ASSIGN_OR_RETURN(const Device device, DeviceToStartOn(spec(), launcher_->options(), uri));
  // The new service may need its place. If this Reset() fails, the old episode is replayed.
  if (current && IsSoleOwner() && (can_run_it || launcher_->options().recovery.enabled)) {
    Log(LogLevel::kInfo, "replacing " + current->current().service->name());
    if (const absl::Status stopped = current->Stop(); !stopped.ok())
      Log(LogLevel::kWarning, GetServiceError(stopped).summary());
  }
  return Restarter::Start(launcher_, device);
}

absl::StatusOr<std::unique_ptr<Episode>> EnvironmentImpl::NewEpisode(const Setup& setup) {
  auto episode = std::make_unique<Episode>(setup.restarter, setup.benchmark,
                                           setup.selection.action_space, recoveries_);
  for (const SessionParameter& parameter : setup.parameters)
    RETURN_IF_ERROR(episode->SendParameter(parameter).status());
  return episode;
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
  return ToStatus(NewError(ServiceError::CALL, ServiceError::CANCELLED,
                           "the call was cancelled as it waited for its turn on the device"));
}

absl::StatusOr<StepResult> EnvironmentImpl::TakeStep(const Setup& setup, Episode& episode,
                                                     const std::vector<Action>& actions,
                                                     const std::vector<int>& observations,
                                                     Progress& progress) {
  if (setup.selection.reward && !actions.empty())
    RETURN_IF_ERROR(FindScale(setup, *setup.selection.reward, episode, progress));
  ASSIGN_OR_RETURN(StepReply reply, episode.Step(actions, observations));
  StepResult result{.done = reply.end_of_session(),
                    .action_had_no_effect = reply.action_had_no_effect(),
                    .action_space_changed = reply.has_new_action_space()};
  progress.done = result.done;
  if (setup.selection.reward) {
    ASSIGN_OR_RETURN(result.reward, ReadReward(setup, *setup.selection.reward, reply, progress));
    progress.total_reward += result.reward;
  }
  if (setup.selection.observation) result.observation = std::move(*reply.mutable_observation(0));
  return result;
}

absl::StatusOr<double> EnvironmentImpl::ReadReward(const Setup& setup, int reward,
                                                   const StepReply& reply, Progress& progress) {
  const RewardSpace& space = setup.catalog->rewards[reward];
  const std::optional<double> value = AsNumber(*reply.observation().rbegin());
  if (!value) {
    return ToStatus(NewError(ServiceError::CALL, ServiceError::PROTOCOL,
                             absl::StrCat("the service declared ", space.observation,
                                          " as a number, but sent something else")));
  }
  const double before =
      std::exchange(progress.last_read.try_emplace(reward, *value).first->second, *value);
  const auto scale = progress.scales.find(reward);
  return (space.goal == RewardSpace::Goal::kMaximize ? *value - before : before - *value) /
         (scale == progress.scales.end() ? 1 : scale->second);
}

absl::Status EnvironmentImpl::FindScale(const Setup& setup, int reward, Episode& episode,
                                        Progress& progress) {
  const std::vector<int>& observations = setup.catalog->reward_scales[reward];
  if (observations.empty() || progress.scales.contains(reward)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const StepReply reply, episode.Step({}, observations));
  const auto value = [&](int i) {
    return i < reply.observation_size() ? AsNumber(reply.observation(i)).value_or(0) : 0;
  };
  progress.scales[reward] = std::max(value(0) - value(1), 1.0);
  return absl::OkStatus();
}

}  // namespace spotter::internal
