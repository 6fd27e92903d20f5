#include "supervisor/env/service.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/env/start.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"

namespace spotter {
namespace {

namespace gym = ::compiler_gym;
using frames::Method;
using internal::Connection;

constexpr absl::Duration kCleanUpTimeout = absl::Seconds(2);

// What is wrong with a reply that holds `got` things where `asked` were asked for, or "".
std::string Miscount(int got, int asked, std::string_view things) {
  return got == asked ? "" : absl::StrCat(got, " ", things, " in place of ", asked);
}

template <typename Request, typename Reply>
std::string FindFault(const Request& request, const Reply& reply) {
  if constexpr (requires { reply.observation_size(); }) {
    return Miscount(reply.observation_size(), request.observation_space_size(), "observations");
  } else if constexpr (requires { reply.reply_size(); }) {
    return Miscount(reply.reply_size(), request.parameter_size(), "parameter replies");
  } else {
    return "";
  }
}

}  // namespace

class Service::State {
 public:
  State(internal::Started started, ServiceOptions options)
      : options_(std::move(options)), started_(std::move(started)) {
    if (const internal::ProcessTree* tree = started_.connection->service()) pid_ = tree->pid();
  }

  bool inherited() const { return mark_.inherited(); }
  const internal::Started& started() const { return started_; }
  pid_t pid() const { return pid_; }

  template <typename Reply, typename Request>
  absl::StatusOr<Reply> Call(Method method, const Request& request) {
    ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, Acquire());
    const std::string_view name = frames::MethodName(method);
    const Connection::Moment moment{ServiceError::CALL, absl::StrCat("during ", name), name};
    ASSIGN_OR_RETURN(const std::string bytes, connection->Call(method, request.SerializeAsString(),
                                                               moment, DeadlineFor(method)));
    Reply reply;
    if (!reply.ParseFromString(bytes)) return connection->FailBadReply(moment);
    if (const std::string fault = FindFault(request, reply); !fault.empty()) {
      return connection->FailBadReply(moment, fault);
    }
    return reply;
  }

  absl::Status Check() {
    ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, Acquire());
    return connection->Check();
  }

  absl::Status Stop() {
    if (inherited()) return internal::InheritedError();
    const std::scoped_lock stopping(stop_mutex_);
    const absl::StatusOr<std::shared_ptr<Connection>> connection = Acquire();
    if (!connection.ok()) return absl::OkStatus();
    absl::Status stopped = (*connection)->Stop(options_.stop_grace);
    const std::scoped_lock lock(mutex_);
    final_status_ = (*connection)->Check();
    // Calls in flight keep the descriptors open until they have seen the stop.
    started_.connection = nullptr;
    return stopped;
  }

 private:
  internal::Deadline DeadlineFor(Method method) const {
    const internal::Deadline usual(options_.call_timeout, options_.cancellation.get());
    // Cleaning up follows a cancellation, and a service that outlives us would keep the session.
    const bool cleaning_up = method == Method::kEndSession && usual.cancelled();
    return cleaning_up ? internal::Deadline(std::min(options_.call_timeout, kCleanUpTimeout))
                       : usual;
  }

  absl::StatusOr<std::shared_ptr<Connection>> Acquire() {
    if (inherited()) return internal::InheritedError();
    const std::scoped_lock lock(mutex_);
    if (!started_.connection) return final_status_;
    return started_.connection;
  }

  const internal::ForkMark mark_;
  const ServiceOptions options_;
  pid_t pid_ = 0;
  std::mutex stop_mutex_;
  // Guards started_.connection and final_status_.
  std::mutex mutex_;
  internal::Started started_;
  absl::Status final_status_;
};

void Service::Deleter::operator()(State* state) const {
  if (state->inherited()) return internal::Abandon(state);
  if (const absl::Status stopped = state->Stop(); !stopped.ok()) {
    internal::Log(LogLevel::kWarning, GetServiceError(stopped).summary());
  }
  delete state;
}

absl::StatusOr<Service> Service::Start(const Program& program, const ServiceOptions& options) {
  ASSIGN_OR_RETURN(internal::Started started, internal::StartService(program, options));
  return Service(new State(std::move(started), options));
}

absl::StatusOr<Service> Service::Attach(const std::string& address, const ServiceOptions& options) {
  ASSIGN_OR_RETURN(internal::Started started, internal::AttachService(address, options));
  return Service(new State(std::move(started), options));
}

Service::Service(State* state) : state_(state) {}
Service::Service(Service&&) noexcept = default;
Service& Service::operator=(Service&&) noexcept = default;
Service::~Service() = default;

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

absl::Status Service::status() const { return state_->Check(); }
const gym::GetSpacesReply& Service::spaces() const { return state_->started().spaces; }
const Placement& Service::placement() const { return state_->started().placement; }
pid_t Service::pid() const { return state_->pid(); }
const std::string& Service::working_dir() const { return state_->started().working_dir; }
absl::Status Service::Stop() { return state_->Stop(); }

}  // namespace spotter
