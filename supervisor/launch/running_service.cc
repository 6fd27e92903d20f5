#include "supervisor/launch/running_service.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/diagnose_refusal.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/model/fingerprints.h"
#include "supervisor/process/paths.h"

namespace spotter::internal {
namespace {

constexpr absl::Duration kCleanUpTimeout = absl::Seconds(2);

}  // namespace

absl::StatusOr<RunningService::Owner> RunningService::Start(const Program& program,
                                                            const ServiceOptions& options,
                                                            const std::string& id,
                                                            Templates* templates) {
  return Adopt(StartService(program, options, id, templates), options,
               CrashReporter(program, "", options));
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
      activities_(ActivityBoard::Open(started.working_dir)),
      started_(std::move(started)) {
  reporter_.Describe(started_.version, started_.spaces);
  if (const ProcessTree* tree = started_.connection->service()) pid_ = tree->pid();
}

RunningService::~RunningService() { LogFailure(Stop()); }

std::string RunningService::Miscount(int got, int asked, std::string_view things) {
  return got == asked ? "" : absl::StrCat(got, " ", things, " in place of ", asked);
}

absl::Status RunningService::Exchange(frames::Method method, const std::string& request,
                                      absl::FunctionRef<std::string(const std::string&)> parse,
                                      Describe describe, CallTrace& trace,
                                      std::optional<absl::Duration> timeout) {
  trace = {};
  ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, Acquire());
  CallSite site{ServiceError::CALL, "while idle"};
  const auto explain = [&](const absl::Status& status) {
    trace.found_death = site.found_death;
    if (status.ok()) return status;
    trace.was_alone = site.found_death && calls_in_flight_ == 1;
    CallContext context = describe(trace.sent);
    context.timeout = timeout;
    return Explain(*connection, status, site, context);
  };
  RETURN_IF_ERROR(explain(connection->Check(site)));
  site.method = frames::MethodName(method);
  site.when = absl::StrCat("during ", site.method);
  site.has_own_timeout = timeout.has_value();
  const Deadline deadline = DeadlineFor(method, timeout.value_or(options_.call_timeout));
  RETURN_IF_ERROR(explain(connection->CheckSendable(request, site, deadline)));

  trace.sent = true;
  ++calls_in_flight_;
  const absl::Cleanup done = [&] { --calls_in_flight_; };
  const absl::StatusOr<std::string> reply = connection->Call(method, request, site, deadline);
  if (!reply.ok()) {
    trace.out_of_time = deadline.remaining() == absl::ZeroDuration();
    return explain(reply.status());
  }
  const std::string fault = parse(*reply);
  return fault.empty() ? absl::OkStatus() : explain(connection->FailBadReply(site, fault));
}

absl::Status RunningService::Check() {
  ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, Acquire());
  CallSite site{ServiceError::CALL, "while idle"};
  return Explain(*connection, connection->Check(site), site);
}

bool RunningService::ReportsLostFile(const absl::Status& answer) const {
  return !answer.ok() && CauseOf(answer) == ServiceError::SYSTEM &&
         NamesMissingFileIn(working_dir(), GetServiceError(answer).status_message());
}

bool RunningService::HasLostItsFiles(const absl::Status& answer) {
  if (working_dir().empty()) return false;
  return (ReportsLostFile(answer) || (!cleans_up_itself_ && LacksSentinel(working_dir()))) &&
         failure().ok();
}

absl::Status RunningService::EndForLostFiles(const absl::Status& answer) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, Acquire());
  CallSite site{ServiceError::CALL, "while it was running"};
  std::string hint = CleanerHint(working_dir());
  if (ReportsLostFile(answer))
    absl::StrAppend(&hint, "\nThe service said: ", GetServiceError(answer).status_message());
  return Explain(*connection,
                 connection->Fail(ServiceError::SYSTEM, "lost its working directory", site, hint),
                 site);
}

absl::Status RunningService::failure() {
  ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, Acquire());
  absl::Status unexplained = connection->failure();
  if (unexplained.ok() || CauseOf(unexplained) == ServiceError::CLOSED) return unexplained;
  // The call that found the death may still be storing its report.
  std::unique_lock lock(mutex_);
  explained_.Await(lock, [&] { return !failure_.ok(); });
  return failure_;
}

absl::Status RunningService::Stop(std::optional<absl::Duration> grace) {
  const std::scoped_lock stopping(stop_mutex_);
  const absl::StatusOr<std::shared_ptr<Connection>> connection = Acquire();
  if (!connection.ok()) return absl::OkStatus();
  // A death before now is the service's status, not a failure of the stop.
  Check().IgnoreError();
  CallSite site{ServiceError::STOP, "while it was being stopped"};
  absl::Status stopped =
      Explain(**connection, (*connection)->Stop(grace.value_or(options_.stop_grace), site), site);
  absl::Status final_status = failure();
  const std::scoped_lock lock(mutex_);
  failure_ = std::move(final_status);
  // Calls in flight keep the descriptors open until they have seen the stop.
  started_.connection = nullptr;
  return stopped;
}

uint64_t RunningService::MeasureMemory() {
  const std::shared_ptr<Connection> connection = Acquire().value_or(nullptr);
  const bool measurable = connection && connection->service() && connection->failure().ok();
  return measurable ? connection->service()->MeasureMemory() : 0;
}

absl::Status RunningService::Explain(Connection& connection, const absl::Status& status,
                                     const CallSite& site, const CallContext& context) {
  if (status.ok()) return status;
  if (!site.found_death && status == connection.failure()) return failure();
  ServiceError error = GetServiceError(status);
  AddContext(context, error, spaces(),
             context.session ? activities_.Find(*context.session) : Activity());
  if (!site.found_death) {
    if (IsCompilerFault(error)) reporter_.File(error, context);
    return ToStatus(error);
  }
  if (const int calls = calls_in_flight_; calls > 1) {
    absl::StrAppend(error.mutable_hint(), "\n", calls,
                    " calls were in flight, so another may be to blame.");
  }
  reporter_.File(error, context);
  const std::scoped_lock lock(mutex_);
  explained_.NotifyAll();
  return failure_ = ToStatus(error);
}

Deadline RunningService::DeadlineFor(frames::Method method, absl::Duration timeout) const {
  const Deadline usual(timeout, options_.cancellation.get());
  // A session is ended even after a cancellation, since a service that outlives us would keep it.
  const bool cleaning_up = method == frames::Method::kEndSession && usual.cancelled();
  return cleaning_up ? Deadline(std::min(timeout, kCleanUpTimeout)) : usual;
}

absl::StatusOr<std::shared_ptr<Connection>> RunningService::Acquire() {
  const std::scoped_lock lock(mutex_);
  if (!started_.connection) return failure_;
  return started_.connection;
}

}  // namespace spotter::internal
