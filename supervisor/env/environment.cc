#include "supervisor/env/environment.h"

#include <filesystem>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/env/benchmark.h"
#include "supervisor/env/episode.h"
#include "supervisor/env/provision.h"
#include "supervisor/env/selection.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/text.h"
#include "supervisor/guest/fork.h"

namespace spotter {
namespace {

using compiler_gym::SessionParameter;
using compiler_gym::StepReply;
using internal::Episode;
using internal::UsageError;

// What episodes run on. It changes only between them, and forks share its parts.
struct Setup {
  std::shared_ptr<Service> service;
  Placement placement;
  std::shared_ptr<const internal::Menu> menu;
  std::shared_ptr<const Benchmark> benchmark;
  // The names behind `selection`, kept for when a new service has other indices.
  EpisodeOptions names;
  internal::Selection selection;
  // Those of ParameterScope::kEveryEpisode, oldest first.
  std::vector<SessionParameter> parameters;
};

// How far an episode has got.
struct Progress {
  // By reward: its observation's value when it was last read.
  std::map<int, double> last_read;
  double total_reward = 0;
  bool done = false;
};

absl::StatusOr<Setup> Reconfigure(Setup setup, const EnvironmentSpec& spec,
                                  const ServiceOptions& options, const EpisodeOptions& changes) {
  if (changes.benchmark) {
    if (changes.benchmark->uri().empty()) return UsageError("the benchmark has no URI");
    auto benchmark = std::make_shared<Benchmark>(*changes.benchmark);
    benchmark->set_uri(BenchmarkFromUri(benchmark->uri()).uri());
    setup.benchmark = std::move(benchmark);
  }
  if (changes.action_space) setup.names.action_space = changes.action_space;
  if (changes.observation_space) setup.names.observation_space = changes.observation_space;
  if (changes.reward_space) setup.names.reward_space = changes.reward_space;

  ASSIGN_OR_RETURN(std::shared_ptr<Service> service,
                   internal::Provision(spec, options, setup.benchmark ? setup.benchmark->uri() : "",
                                       setup.service));
  if (service != setup.service) {
    ASSIGN_OR_RETURN(internal::Menu menu, internal::Menu::Create(spec, service->spaces()));
    setup.menu = std::make_shared<internal::Menu>(std::move(menu));
    setup.placement = service->placement();
    setup.service = std::move(service);
  }
  if (!setup.benchmark) {
    setup.benchmark =
        std::make_shared<Benchmark>(internal::DefaultBenchmark(spec, setup.placement));
  }
  ASSIGN_OR_RETURN(setup.selection, setup.menu->Select(setup.names));
  return setup;
}

absl::StatusOr<std::unique_ptr<Episode>> NewEpisode(const Setup& setup) {
  auto episode =
      std::make_unique<Episode>(setup.service, setup.benchmark, setup.selection.action_space);
  for (const SessionParameter& parameter : setup.parameters) {
    RETURN_IF_ERROR(episode->SendParameter(parameter).status());
  }
  return episode;
}

// The selected observation first and the selected reward's last. They may be one and the same.
std::vector<int> SelectedObservations(const Setup& setup) {
  std::vector<int> indices;
  if (setup.selection.observation) indices.push_back(*setup.selection.observation);
  if (setup.selection.reward) {
    const int index = setup.menu->reward_observations[*setup.selection.reward];
    if (index != setup.selection.observation) indices.push_back(index);
  }
  return indices;
}

// Notes the reward's observation, the last in `reply`, and returns what has been gained.
absl::StatusOr<double> ReadReward(const Setup& setup, int reward, const StepReply& reply,
                                  Progress& progress) {
  const RewardSpace& space = setup.menu->rewards[reward];
  const std::optional<double> value = AsNumber(*reply.observation().rbegin());
  if (!value) {
    return internal::ToStatus(
        internal::NewError(ServiceError::CALL, ServiceError::PROTOCOL,
                           absl::StrCat("the service declared ", space.observation,
                                        " as a number, but sent something else")));
  }
  const double before =
      std::exchange(progress.last_read.try_emplace(reward, *value).first->second, *value);
  return space.goal == RewardSpace::Goal::kMaximize ? *value - before : before - *value;
}

absl::StatusOr<StepResult> TakeStep(const Setup& setup, Episode& episode,
                                    const std::vector<Action>& actions, Progress& progress) {
  ASSIGN_OR_RETURN(StepReply reply, episode.Step(actions, SelectedObservations(setup)));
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

}  // namespace

struct Environment::State {
  ~State() { DropEpisode(); }

  absl::Status CheckOpen() const {
    if (mark.inherited()) return internal::InheritedError();
    if (setup.service) return absl::OkStatus();
    return internal::ToStatus(internal::NewError(ServiceError::CALL, ServiceError::CLOSED,
                                                 "this environment has been closed"));
  }

  absl::Status CheckInEpisode() const {
    RETURN_IF_ERROR(CheckOpen());
    return episode ? absl::OkStatus()
                   : UsageError("no episode has been started", "Call Reset() first.");
  }

  void DropEpisode() {
    // The two owners are `setup` and `episode`, so the service is about to be stopped anyway.
    if (episode && setup.service.use_count() == 2 && spec->address.empty())
      episode->ForgetSession();
    episode = nullptr;
  }

  std::shared_ptr<const EnvironmentSpec> spec;
  ServiceOptions options;
  Setup setup;
  std::unique_ptr<Episode> episode;
  Progress progress;
  internal::ForkMark mark;
};

absl::StatusOr<Environment> Make(const EnvironmentSpec& spec, const ServiceOptions& options,
                                 const EpisodeOptions& episodes) {
  RETURN_IF_ERROR(internal::ValidateSpec(spec));
  auto state = std::make_unique<Environment::State>();
  auto pinned = std::make_shared<EnvironmentSpec>(spec);
  // A later start must find the same program, wherever the host has moved to.
  std::error_code error;
  pinned->program.directory = std::filesystem::current_path(error) / spec.program.directory;
  state->spec = pinned;
  state->options = options;
  ASSIGN_OR_RETURN(state->setup,
                   Reconfigure({.names = {.observation_space = spec.observation_space}}, *pinned,
                               options, episodes));
  return Environment(std::move(state));
}

Environment::Environment(std::unique_ptr<State> state) : state_(std::move(state)) {}
Environment::Environment(Environment&&) noexcept = default;
Environment& Environment::operator=(Environment&&) noexcept = default;
Environment::~Environment() = default;

absl::StatusOr<Event> Environment::Reset(const EpisodeOptions& changes) {
  RETURN_IF_ERROR(state_->CheckOpen());
  // The old episode is given up only once the new one stands.
  ASSIGN_OR_RETURN(Setup setup,
                   Reconfigure(state_->setup, *state_->spec, state_->options, changes));
  ASSIGN_OR_RETURN(std::unique_ptr<Episode> episode, NewEpisode(setup));
  Progress progress;
  ASSIGN_OR_RETURN(StepResult first, TakeStep(setup, *episode, {}, progress));
  state_->episode = std::move(episode);
  state_->setup = std::move(setup);
  state_->progress = std::move(progress);
  return std::move(first.observation);
}

absl::StatusOr<StepResult> Environment::Step(const Action& action) { return Multistep({action}); }

absl::StatusOr<StepResult> Environment::Multistep(const std::vector<Action>& actions) {
  RETURN_IF_ERROR(state_->CheckInEpisode());
  if (state_->progress.done)
    return UsageError("the episode has ended", "Call Reset() to start another.");
  return TakeStep(state_->setup, *state_->episode, actions, state_->progress);
}

absl::StatusOr<Event> Environment::Observe(std::string_view name) {
  RETURN_IF_ERROR(state_->CheckInEpisode());
  ASSIGN_OR_RETURN(const int index, state_->setup.menu->FindObservation(name));
  ASSIGN_OR_RETURN(StepReply reply, state_->episode->Step({}, {index}));
  return std::move(*reply.mutable_observation(0));
}

absl::StatusOr<double> Environment::Reward(std::string_view name) {
  RETURN_IF_ERROR(state_->CheckInEpisode());
  const Setup& setup = state_->setup;
  ASSIGN_OR_RETURN(const int reward, setup.menu->FindReward(name));
  const auto read = [&](Episode& episode) -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(const StepReply reply,
                     episode.Step({}, {setup.menu->reward_observations[reward]}));
    return ReadReward(setup, reward, reply, state_->progress);
  };
  if (!state_->progress.last_read.contains(reward)) {
    // Reset() measures only the selected reward, so another's starting value is found now.
    ASSIGN_OR_RETURN(const std::unique_ptr<Episode> untouched, NewEpisode(setup));
    RETURN_IF_ERROR(read(*untouched).status());
  }
  return read(*state_->episode);
}

absl::StatusOr<Environment> Environment::Fork() {
  RETURN_IF_ERROR(state_->CheckOpen());
  auto fork = std::make_unique<State>();
  fork->spec = state_->spec;
  fork->options = state_->options;
  fork->setup = state_->setup;
  fork->progress = state_->progress;
  if (state_->episode) {
    ASSIGN_OR_RETURN(fork->episode, state_->episode->Fork());
  }
  return Environment(std::move(fork));
}

absl::StatusOr<std::string> Environment::SendParameter(std::string_view key, std::string_view value,
                                                       ParameterScope scope) {
  RETURN_IF_ERROR(scope == ParameterScope::kEveryEpisode ? state_->CheckOpen()
                                                         : state_->CheckInEpisode());
  if (internal::ValidUtf8(key) != key || internal::ValidUtf8(value) != value) {
    return UsageError("a parameter's key and value must be UTF-8");
  }
  SessionParameter parameter;
  parameter.set_key(key);
  parameter.set_value(value);
  // Only a session can check a parameter and reply to it.
  std::unique_ptr<Episode> trial;
  if (!state_->episode) {
    ASSIGN_OR_RETURN(trial, NewEpisode(state_->setup));
  }
  ASSIGN_OR_RETURN(std::string reply, (trial ? trial : state_->episode)->SendParameter(parameter));
  if (scope == ParameterScope::kEveryEpisode) {
    std::vector<SessionParameter>& kept = state_->setup.parameters;
    std::erase_if(kept, [&](const SessionParameter& older) { return older.key() == key; });
    kept.push_back(std::move(parameter));
  }
  return reply;
}

absl::Status Environment::Close() {
  if (state_->mark.inherited()) return internal::InheritedError();
  state_->DropEpisode();
  const std::shared_ptr<Service> service = std::move(state_->setup.service);
  return service.use_count() == 1 ? service->Stop() : absl::OkStatus();
}

const Benchmark& Environment::benchmark() const { return *state_->setup.benchmark; }

const ActionSpace& Environment::action_space() const {
  if (state_->episode) return state_->episode->journal().table().space();
  const auto& list = spaces().action_space_list();
  return list.empty() ? ActionSpace::default_instance()
                      : list[state_->setup.selection.action_space];
}

const compiler_gym::GetSpacesReply& Environment::spaces() const {
  return state_->setup.menu->spaces;
}

const std::vector<RewardSpace>& Environment::reward_spaces() const {
  return state_->setup.menu->rewards;
}

const ObservationSpace* Environment::observation_space() const {
  const std::optional<int> index = state_->setup.selection.observation;
  return index ? &spaces().observation_space_list(*index) : nullptr;
}

const RewardSpace* Environment::reward_space() const {
  const std::optional<int> index = state_->setup.selection.reward;
  return index ? &reward_spaces()[*index] : nullptr;
}

std::vector<std::string> Environment::actions() const {
  return state_->episode ? state_->episode->journal().action_names() : std::vector<std::string>();
}

double Environment::episode_reward() const { return state_->progress.total_reward; }

Placement Environment::placement() const {
  Placement placement = state_->setup.placement;
  if (placement.device() == Placement::CUDA &&
      internal::DeviceOf(*state_->spec, benchmark().uri()) == Device::kCpu) {
    placement.set_device(Placement::CPU);
    placement.clear_gpus();
  }
  return placement;
}

pid_t Environment::pid() const { return state_->setup.service ? state_->setup.service->pid() : 0; }

}  // namespace spotter
