#include "supervisor/env/service.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/validate.h"
#include "supervisor/env/reporter.h"
#include "supervisor/env/session_history.h"
#include "supervisor/env/start.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"

namespace spotter {
namespace {

namespace gym = ::compiler_gym;
using frames::Method;
using internal::Connection;
using internal::Reporter;

constexpr absl::Duration kCleanUpTimeout = absl::Seconds(2);

// What is wrong with a reply that holds `got` things where `asked` were asked for, or "".
std::string Miscount(int got, int asked, std::string_view things) {
  return got == asked ? "" : absl::StrCat(got, " ", things, " in place of ", asked);
}

template <typename Request, typename Reply>
std::string FindFault(const Request& request, const Reply& reply) {
  if constexpr (requires { reply.observation_size(); }) {
    for (const gym::Event& observation : reply.observation()) {
      if (std::string fault = internal::FindMalformedTensor(observation); !fault.empty())
        return fault;
    }
    return Miscount(reply.observation_size(), request.observation_space_size(), "observations");
  } else if constexpr (requires { reply.reply_size(); }) {
    return Miscount(reply.reply_size(), request.parameter_size(), "parameter replies");
  } else {
    return "";
  }
}

absl::Status ReportFailedStart(const absl::Status& status, const Reporter& reporter) {
  ServiceError error = GetServiceError(status);
  reporter.File(error);
  return internal::ToStatus(error);
}

}  // namespace

class Service::State {
 public:
  State(internal::Started started, ServiceOptions options, Reporter reporter)
      : options_(std::move(options)), started_(std::move(started)), reporter_(std::move(reporter)) {
    reporter_.SetVersions(started_.version);
    if (const internal::ProcessTree* tree = started_.connection->service()) pid_ = tree->pid();
  }

  bool inherited() const { return mark_.inherited(); }
  const internal::Started& started() const { return started_; }
  pid_t pid() const { return pid_; }

  template <typename Reply, typename Request>
  absl::StatusOr<Reply> Call(Method method, const Request& request) {
    ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, Acquire());
    RETURN_IF_ERROR(connection->Check(
        {ServiceError::CALL, "while idle", "", [&](ServiceError& error, bool fatal) {
           Annotate(error, fatal, history_.Describe(request, /*sent=*/false));
         }}));
    const std::string_view name = frames::MethodName(method);
    const Connection::Moment moment{ServiceError::CALL, absl::StrCat("during ", name), name,
                                    [&](ServiceError& error, bool fatal) {
                                      Annotate(error, fatal,
                                               history_.Describe(request, /*sent=*/true));
                                    }};
    ++calls_in_flight_;
    const absl::Cleanup done = [&] { --calls_in_flight_; };
    ASSIGN_OR_RETURN(const std::string bytes, connection->Call(method, request.SerializeAsString(),
                                                               moment, DeadlineFor(method)));
    Reply reply;
    if (!reply.ParseFromString(bytes)) return connection->FailBadReply(moment);
    if (const std::string fault = FindFault(request, reply); !fault.empty()) {
      return connection->FailBadReply(moment, fault);
    }
    history_.Note(request, reply);
    return reply;
  }

  absl::Status Check() {
    ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, Acquire());
    return connection->Check(OutsideCalls(ServiceError::CALL, "while idle"));
  }

  absl::Status Stop() {
    if (inherited()) return internal::InheritedError();
    const std::scoped_lock stopping(stop_mutex_);
    const absl::StatusOr<std::shared_ptr<Connection>> connection = Acquire();
    if (!connection.ok()) return absl::OkStatus();
    // A death before now is the service's status, not a failure of the stop.
    Check().IgnoreError();
    absl::Status stopped =
        (*connection)
            ->Stop(options_.stop_grace,
                   OutsideCalls(ServiceError::STOP, "while it was being stopped"));
    absl::Status final_status = Check();
    const std::scoped_lock lock(mutex_);
    final_status_ = std::move(final_status);
    // Calls in flight keep the descriptors open until they have seen the stop.
    started_.connection = nullptr;
    return stopped;
  }

 private:
  void Annotate(ServiceError& error, bool fatal, const internal::CallContext& context) const {
    AddContext(context, error);
    if (!fatal) return;
    if (const int calls = calls_in_flight_; calls > 1) {
      absl::StrAppend(error.mutable_hint(), "\n", calls,
                      " calls were in flight, so another may be to blame.");
    }
    reporter_.File(error, context);
  }

  Connection::Moment OutsideCalls(ServiceError::Phase phase, std::string when) const {
    return {phase, std::move(when), "",
            [this](ServiceError& error, bool fatal) { Annotate(error, fatal, {}); }};
  }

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

  Reporter reporter_;
  internal::SessionHistory history_{started_.spaces};
  std::atomic<int> calls_in_flight_ = 0;
};

void Service::Deleter::operator()(State* state) const {
  if (state->inherited()) return internal::Abandon(state);
  if (const absl::Status stopped = state->Stop(); !stopped.ok()) {
    internal::Log(LogLevel::kWarning, GetServiceError(stopped).summary());
  }
  delete state;
}

absl::StatusOr<Service> Service::Start(const Program& program, const ServiceOptions& options) {
  Reporter reporter(program, "", options);
  absl::StatusOr<internal::Started> started = internal::StartService(program, options);
  if (!started.ok()) return ReportFailedStart(started.status(), reporter);
  return Service(new State(*std::move(started), options, std::move(reporter)));
}

absl::StatusOr<Service> Service::Attach(const std::string& address, const ServiceOptions& options) {
  Reporter reporter({}, address, options);
  absl::StatusOr<internal::Started> started = internal::AttachService(address, options);
  if (!started.ok()) return ReportFailedStart(started.status(), reporter);
  return Service(new State(*std::move(started), options, std::move(reporter)));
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
