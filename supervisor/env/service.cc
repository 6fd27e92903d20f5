#include "supervisor/env/service.h"

#include <utility>

#include "absl/functional/any_invocable.h"
#include "base/status_macros.h"
#include "supervisor/env/session_history.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/request_queue.h"
#include "supervisor/launch/running_service.h"

namespace spotter {

namespace gym = ::compiler_gym;
using frames::Method;
using internal::RequestQueue;
using internal::RunningService;

class Service::State {
 public:
  explicit State(RunningService::Owner running) : running_(std::move(running)) {}

  bool inherited() const { return mark_.inherited(); }
  RunningService& running() const { return *running_; }
  RequestQueue& requests() { return requests_; }

  template <typename Reply, typename Message>
  absl::StatusOr<Reply> Call(Method method, const Message& request) {
    if (inherited()) return internal::InheritedError();
    Reply reply;
    internal::CallTrace trace;
    RETURN_IF_ERROR(running_->Call(
        method, request, reply, [&](bool sent) { return history_.Describe(request, sent); },
        trace));
    history_.Note(request, reply);
    return reply;
  }

  template <typename Reply, typename Message>
  Request<Reply> Submit(Method method, Message request,
                        absl::AnyInvocable<void(absl::StatusOr<Reply>&)> callback) {
    return requests_.Submit<Reply>(
        [this, method, request = std::move(request)] { return Call<Reply>(method, request); },
        std::move(callback));
  }

 private:
  const internal::ForkMark mark_;
  const RunningService::Owner running_;
  internal::SessionHistory history_{running_->spaces()};
  // The queue is declared last, so that its requests end before the other members do.
  RequestQueue requests_{RequestQueue::kAllAtOnce};
};

absl::StatusOr<Service> Service::Start(const Program& program, const ServiceOptions& options) {
  ASSIGN_OR_RETURN(RunningService::Owner running, RunningService::Start(program, options));
  return Service(new State(std::move(running)));
}

absl::StatusOr<Service> Service::Attach(const std::string& address, const ServiceOptions& options) {
  ASSIGN_OR_RETURN(RunningService::Owner running,
                   RunningService::Attach(address, options, internal::OnDisconnect::kCarryOn));
  return Service(new State(std::move(running)));
}

Service::Service(State* state) : state_(state) {}
Service::Service(Service&&) noexcept = default;

Service& Service::operator=(Service&& other) noexcept {
  // Callbacks may use this object until they have ended.
  if (state_ && this != &other) state_->requests().Shutdown();
  state_ = std::move(other.state_);
  return *this;
}

Service::~Service() {
  if (state_) state_->requests().Shutdown();
}

absl::StatusOr<gym::GetVersionReply> Service::GetVersion() {
  return state_->Call<gym::GetVersionReply>(Method::kGetVersion, gym::GetVersionRequest());
}

absl::StatusOr<gym::GetSpacesReply> Service::GetSpaces() {
  return state_->Call<gym::GetSpacesReply>(Method::kGetSpaces, gym::GetSpacesRequest());
}

absl::StatusOr<gym::StartSessionReply> Service::StartSession(
    const gym::StartSessionRequest& request) {
  return state_->Call<gym::StartSessionReply>(Method::kStartSession, request);
}

absl::StatusOr<gym::ForkSessionReply> Service::ForkSession(const gym::ForkSessionRequest& request) {
  return state_->Call<gym::ForkSessionReply>(Method::kForkSession, request);
}

absl::StatusOr<gym::EndSessionReply> Service::EndSession(const gym::EndSessionRequest& request) {
  return state_->Call<gym::EndSessionReply>(Method::kEndSession, request);
}

absl::StatusOr<gym::StepReply> Service::Step(const gym::StepRequest& request) {
  return state_->Call<gym::StepReply>(Method::kStep, request);
}

absl::StatusOr<gym::AddBenchmarkReply> Service::AddBenchmark(
    const gym::AddBenchmarkRequest& request) {
  return state_->Call<gym::AddBenchmarkReply>(Method::kAddBenchmark, request);
}

absl::StatusOr<gym::SendSessionParameterReply> Service::SendSessionParameter(
    const gym::SendSessionParameterRequest& request) {
  return state_->Call<gym::SendSessionParameterReply>(Method::kSendSessionParameter, request);
}

absl::Status Service::status() const {
  return state_->inherited() ? internal::InheritedError() : state_->running().Check();
}

const gym::GetSpacesReply& Service::spaces() const { return state_->running().spaces(); }
const Placement& Service::placement() const { return state_->running().placement(); }
pid_t Service::pid() const { return state_->running().pid(); }
const std::string& Service::working_dir() const { return state_->running().working_dir(); }

absl::Status Service::Stop() {
  if (state_->inherited()) return internal::InheritedError();
  absl::Status stopped = state_->running().Stop();
  state_->requests().Shutdown();
  return stopped;
}

Request<Service> Service::StartAsync(Program program, ServiceOptions options,
                                     Callback<Service> callback) {
  return RequestQueue::SubmitAlone<Service>(
      [program = std::move(program), options = std::move(options)] {
        return Start(program, options);
      },
      std::move(callback));
}

Request<Service> Service::AttachAsync(std::string address, ServiceOptions options,
                                      Callback<Service> callback) {
  return RequestQueue::SubmitAlone<Service>(
      [address = std::move(address), options = std::move(options)] {
        return Attach(address, options);
      },
      std::move(callback));
}

Request<gym::GetVersionReply> Service::GetVersionAsync(Callback<gym::GetVersionReply> callback) {
  return state_->Submit(Method::kGetVersion, gym::GetVersionRequest(), std::move(callback));
}

Request<gym::GetSpacesReply> Service::GetSpacesAsync(Callback<gym::GetSpacesReply> callback) {
  return state_->Submit(Method::kGetSpaces, gym::GetSpacesRequest(), std::move(callback));
}

Request<gym::StartSessionReply> Service::StartSessionAsync(
    gym::StartSessionRequest request, Callback<gym::StartSessionReply> callback) {
  return state_->Submit(Method::kStartSession, std::move(request), std::move(callback));
}

Request<gym::ForkSessionReply> Service::ForkSessionAsync(gym::ForkSessionRequest request,
                                                         Callback<gym::ForkSessionReply> callback) {
  return state_->Submit(Method::kForkSession, std::move(request), std::move(callback));
}

Request<gym::EndSessionReply> Service::EndSessionAsync(gym::EndSessionRequest request,
                                                       Callback<gym::EndSessionReply> callback) {
  return state_->Submit(Method::kEndSession, std::move(request), std::move(callback));
}

Request<gym::StepReply> Service::StepAsync(gym::StepRequest request,
                                           Callback<gym::StepReply> callback) {
  return state_->Submit(Method::kStep, std::move(request), std::move(callback));
}

Request<gym::AddBenchmarkReply> Service::AddBenchmarkAsync(
    gym::AddBenchmarkRequest request, Callback<gym::AddBenchmarkReply> callback) {
  return state_->Submit(Method::kAddBenchmark, std::move(request), std::move(callback));
}

Request<gym::SendSessionParameterReply> Service::SendSessionParameterAsync(
    gym::SendSessionParameterRequest request, Callback<gym::SendSessionParameterReply> callback) {
  return state_->Submit(Method::kSendSessionParameter, std::move(request), std::move(callback));
}

Request<void> Service::StopAsync(Callback<void> callback) {
  return state_->requests().Submit<void>([&running = state_->running()] { return running.Stop(); },
                                         std::move(callback));
}

}  // namespace spotter
