#include "supervisor/launch/running_service.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/model/checkpoint.h"

namespace spotter::internal {
namespace {

constexpr absl::Duration kCleanUpTimeout = absl::Seconds(2);

}  // namespace

absl::StatusOr<RunningService::Owner> RunningService::Start(const Program& program,
                                                            const ServiceOptions& options) {
  return Adopt(StartService(program, options), options, CrashReporter(program, "", options));
}

absl::StatusOr<RunningService::Owner> RunningService::Attach(const std::string& address,
                                                             const ServiceOptions& options,
                                                             OnDisconnect on_disconnect) {
  return Adopt(AttachService(address, options, on_disconnect), options,
               CrashReporter({}, address, options));
}

absl::StatusOr<RunningService::Owner> RunningService::Adopt(absl::StatusOr<Started> started,
                                                            const ServiceOptions& options,
                                                            CrashReporter reporter) {
  if (started.ok())
    return Owner(new RunningService(*std::move(started), options, std::move(reporter)));
  ServiceError error = GetServiceError(started.status());
  reporter.File(error);
  return ToStatus(error);
}

RunningService::RunningService(Started started, ServiceOptions options, CrashReporter reporter)
    : options_(std::move(options)),
      name_(started.connection->name()),
      identity_(Fingerprint(started.spaces) ^ Fingerprint(started.version)),
      reporter_(std::move(reporter)),
      started_(std::move(started)) {
  reporter_.SetVersions(started_.version);
  if (const ProcessTree* tree = started_.connection->service()) pid_ = tree->pid();
}

RunningService::~RunningService() {
  if (const absl::Status stopped = Stop(); !stopped.ok())
    Log(LogLevel::kWarning, GetServiceError(stopped).summary());
}

std::string RunningService::Miscount(int got, int asked, std::string_view things) {
  return got == asked ? "" : absl::StrCat(got, " ", things, " in place of ", asked);
}

absl::Status RunningService::Exchange(frames::Method method, const std::string& request,
                                      absl::FunctionRef<std::string(const std::string&)> parse,
                                      Describe describe, CallTrace& trace) {
  trace = {};
  const auto annotate = [&](ServiceError& error, bool fatal) {
    trace.found_death = fatal;
    Annotate(error, fatal, describe(trace.sent));
  };
  ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, Acquire());
  RETURN_IF_ERROR(connection->Check({ServiceError::CALL, "while idle", "", std::ref(annotate)}));
  const std::string_view name = frames::MethodName(method);
  const Connection::CallSite site{ServiceError::CALL, absl::StrCat("during ", name), name,
                                  std::ref(annotate)};
  const Deadline deadline = DeadlineFor(method);
  RETURN_IF_ERROR(connection->CheckSendable(request, site, deadline));

  trace.sent = true;
  ++calls_in_flight_;
  const absl::Cleanup done = [&] { --calls_in_flight_; };
  ASSIGN_OR_RETURN(const std::string reply, connection->Call(method, request, site, deadline));
  const std::string fault = parse(reply);
  return fault.empty() ? absl::OkStatus() : connection->FailBadReply(site, fault);
}

absl::Status RunningService::Check() {
  ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, Acquire());
  return connection->Check(OutsideCalls(ServiceError::CALL, "while idle"));
}

absl::Status RunningService::failure() {
  ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, Acquire());
  return connection->failure();
}

absl::Status RunningService::Stop() {
  const std::scoped_lock stopping(stop_mutex_);
  const absl::StatusOr<std::shared_ptr<Connection>> connection = Acquire();
  if (!connection.ok()) return absl::OkStatus();
  // A death before now is the service's status, not a failure of the stop.
  Check().IgnoreError();
  absl::Status stopped = (*connection)
                             ->Stop(options_.stop_grace,
                                    OutsideCalls(ServiceError::STOP, "while it was being stopped"));
  absl::Status final_status = Check();
  const std::scoped_lock lock(mutex_);
  final_status_ = std::move(final_status);
  // Calls in flight keep the descriptors open until they have seen the stop.
  started_.connection = nullptr;
  return stopped;
}

uint64_t RunningService::MeasureMemory() {
  const std::shared_ptr<Connection> connection = Acquire().value_or(nullptr);
  const bool measurable = connection && connection->service() && connection->failure().ok();
  return measurable ? connection->service()->MeasureMemory() : 0;
}

void RunningService::Annotate(ServiceError& error, bool fatal, const CallContext& context) const {
  AddContext(context, error);
  if (!fatal) return;
  if (const int calls = calls_in_flight_; calls > 1) {
    absl::StrAppend(error.mutable_hint(), "\n", calls,
                    " calls were in flight, so another may be to blame.");
  }
  reporter_.File(error, context);
}

Connection::CallSite RunningService::OutsideCalls(ServiceError::Phase phase,
                                                  std::string when) const {
  return {phase, std::move(when), "",
          [this](ServiceError& error, bool fatal) { Annotate(error, fatal, {}); }};
}

Deadline RunningService::DeadlineFor(frames::Method method) const {
  const Deadline usual(options_.call_timeout, options_.cancellation.get());
  // Cleaning up follows a cancellation, and a service that outlives us would keep the session.
  const bool cleaning_up = method == frames::Method::kEndSession && usual.cancelled();
  return cleaning_up ? Deadline(std::min(options_.call_timeout, kCleanUpTimeout)) : usual;
}

absl::StatusOr<std::shared_ptr<Connection>> RunningService::Acquire() {
  const std::scoped_lock lock(mutex_);
  if (!started_.connection) return final_status_;
  return started_.connection;
}

}  // namespace spotter::internal
