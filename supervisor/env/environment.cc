// Puts a EnvironmentImpl's calls in order, whether they block or not.

#include "supervisor/env/environment.h"

#include <mutex>

#include "base/status_macros.h"
#include "supervisor/env/environment_impl.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/request_queue.h"

namespace spotter {

using internal::EnvironmentImpl;
using internal::RequestQueue;

namespace {

absl::StatusOr<Environment> ForkOf(EnvironmentImpl& impl, bool own_process) {
  ASSIGN_OR_RETURN(std::unique_ptr<EnvironmentImpl> fork, impl.Fork(own_process));
  return EnvironmentImpl::Wrap(std::move(fork));
}

}  // namespace

struct Environment::State {
  // Returns once a blocking call may use the impl.
  absl::Status AwaitRequests() {
    if (mark.inherited()) return internal::InheritedError();
    requests.Drain();
    return absl::OkStatus();
  }

  const std::unique_ptr<EnvironmentImpl> impl;
  const internal::ForkMark mark;
  internal::Mutex closing;
  // Last, so that its requests end first.
  RequestQueue requests{RequestQueue::kInTurn};
};

Environment EnvironmentImpl::Wrap(std::unique_ptr<EnvironmentImpl> impl) {
  return Environment(new Environment::State{std::move(impl)});
}

EnvironmentImpl& EnvironmentImpl::AfterRequests(Environment& environment) {
  environment.state_->requests.Drain();
  return *environment.state_->impl;
}

EnvironmentImpl& EnvironmentImpl::AfterShutdown(Environment& environment) {
  environment.state_->requests.Shutdown();
  return *environment.state_->impl;
}

absl::StatusOr<Environment> Make(const EnvironmentSpec& spec, const ServiceOptions& options,
                                 const EpisodeOptions& episodes) {
  ASSIGN_OR_RETURN(auto launcher, internal::Launcher::Create(spec, options));
  ASSIGN_OR_RETURN(std::unique_ptr<EnvironmentImpl> impl,
                   EnvironmentImpl::Start(std::move(launcher), episodes));
  return EnvironmentImpl::Wrap(std::move(impl));
}

Request<Environment> MakeAsync(EnvironmentSpec spec, ServiceOptions options,
                               EpisodeOptions episodes, Callback<Environment> callback) {
  return RequestQueue::SubmitAlone<Environment>(
      [spec = std::move(spec), options = std::move(options), episodes = std::move(episodes)] {
        return Make(spec, options, episodes);
      },
      std::move(callback));
}

void Environment::Deleter::operator()(State* state) const {
  state->mark.inherited() ? internal::Abandon(state) : delete state;
}

Environment::Environment(State* state) : state_(state) {}
Environment::Environment(Environment&&) noexcept = default;

Environment& Environment::operator=(Environment&& other) noexcept {
  // Callbacks may use this object until they have ended.
  if (state_ && this != &other) state_->requests.Shutdown();
  state_ = std::move(other.state_);
  return *this;
}

Environment::~Environment() {
  if (state_) state_->requests.Shutdown();
}

absl::StatusOr<Event> Environment::Reset(const EpisodeOptions& changes) {
  RETURN_IF_ERROR(state_->AwaitRequests());
  return state_->impl->Reset(changes);
}

absl::StatusOr<StepResult> Environment::Step(const Action& action) { return Multistep({action}); }

absl::StatusOr<StepResult> Environment::Multistep(const std::vector<Action>& actions) {
  RETURN_IF_ERROR(state_->AwaitRequests());
  return state_->impl->Multistep(actions);
}

absl::StatusOr<Event> Environment::Observe(std::string_view name) {
  RETURN_IF_ERROR(state_->AwaitRequests());
  return state_->impl->Observe(name);
}

absl::StatusOr<double> Environment::Reward(std::string_view name) {
  RETURN_IF_ERROR(state_->AwaitRequests());
  return state_->impl->Reward(name);
}

absl::StatusOr<Environment> Environment::Fork() {
  RETURN_IF_ERROR(state_->AwaitRequests());
  return ForkOf(*state_->impl, /*own_process=*/false);
}

absl::StatusOr<Environment> Environment::ForkIntoOwnProcess() {
  RETURN_IF_ERROR(state_->AwaitRequests());
  return ForkOf(*state_->impl, /*own_process=*/true);
}

absl::StatusOr<std::string> Environment::SendParameter(std::string_view key, std::string_view value,
                                                       ParameterScope scope) {
  RETURN_IF_ERROR(state_->AwaitRequests());
  return state_->impl->SendParameter(key, value, scope);
}

absl::Status Environment::Close() {
  if (state_->mark.inherited()) return internal::InheritedError();
  state_->requests.Shutdown();
  const std::scoped_lock lock(state_->closing);
  return state_->impl->Close();
}

Request<Event> Environment::ResetAsync(EpisodeOptions changes, Callback<Event> callback) {
  return state_->requests.Submit<Event>(
      [&impl = *state_->impl, changes = std::move(changes)] { return impl.Reset(changes); },
      std::move(callback));
}

Request<StepResult> Environment::StepAsync(Action action, Callback<StepResult> callback) {
  return MultistepAsync({std::move(action)}, std::move(callback));
}

Request<StepResult> Environment::MultistepAsync(std::vector<Action> actions,
                                                Callback<StepResult> callback) {
  return state_->requests.Submit<StepResult>(
      [&impl = *state_->impl, actions = std::move(actions)] { return impl.Multistep(actions); },
      std::move(callback));
}

Request<Event> Environment::ObserveAsync(std::string name, Callback<Event> callback) {
  return state_->requests.Submit<Event>(
      [&impl = *state_->impl, name = std::move(name)] { return impl.Observe(name); },
      std::move(callback));
}

Request<double> Environment::RewardAsync(std::string name, Callback<double> callback) {
  return state_->requests.Submit<double>(
      [&impl = *state_->impl, name = std::move(name)] { return impl.Reward(name); },
      std::move(callback));
}

Request<Environment> Environment::ForkAsync(Callback<Environment> callback) {
  return state_->requests.Submit<Environment>(
      [&impl = *state_->impl] { return ForkOf(impl, /*own_process=*/false); }, std::move(callback));
}

Request<Environment> Environment::ForkIntoOwnProcessAsync(Callback<Environment> callback) {
  return state_->requests.Submit<Environment>(
      [&impl = *state_->impl] { return ForkOf(impl, /*own_process=*/true); }, std::move(callback));
}

Request<std::string> Environment::SendParameterAsync(std::string key, std::string value,
                                                     ParameterScope scope,
                                                     Callback<std::string> callback) {
  return state_->requests.Submit<std::string>(
      [&impl = *state_->impl, key = std::move(key), value = std::move(value), scope] {
        return impl.SendParameter(key, value, scope);
      },
      std::move(callback));
}

Request<void> Environment::CloseAsync(Callback<void> callback) {
  return state_->requests.Submit<void>([&impl = *state_->impl] { return impl.Close(); },
                                       std::move(callback));
}

const Benchmark& Environment::benchmark() const { return *state_->impl->setup().benchmark; }

const ActionSpace& Environment::action_space() const {
  if (const internal::Journal* journal = state_->impl->journal()) return journal->table().space();
  const auto& list = spaces().action_space_list();
  return list.empty() ? ActionSpace::default_instance()
                      : list[state_->impl->setup().selection.action_space];
}

const compiler_gym::GetSpacesReply& Environment::spaces() const {
  return state_->impl->setup().catalog->spaces;
}

const std::vector<RewardSpace>& Environment::reward_spaces() const {
  return state_->impl->setup().catalog->rewards;
}

const ObservationSpace* Environment::observation_space() const {
  const std::optional<int> index = state_->impl->setup().selection.observation;
  return index ? &spaces().observation_space_list(*index) : nullptr;
}

const RewardSpace* Environment::reward_space() const {
  const std::optional<int> index = state_->impl->setup().selection.reward;
  return index ? &reward_spaces()[*index] : nullptr;
}

std::vector<std::string> Environment::actions() const {
  const internal::Journal* journal = state_->impl->journal();
  return journal ? journal->action_names() : std::vector<std::string>();
}

double Environment::episode_reward() const { return state_->impl->total_reward(); }
int Environment::recoveries() const { return state_->impl->recoveries(); }
Placement Environment::placement() const { return state_->impl->placement(); }
pid_t Environment::pid() const { return state_->impl->pid(); }

}  // namespace spotter
