#include "supervisor/channel/connection.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "supervisor/error/diagnose_exit.h"
#include "supervisor/error/diagnose_refusal.h"
#include "supervisor/error/errors.h"

namespace spotter::internal {
namespace {

// A dying process closes its sockets a moment before its parent hears of it.
constexpr absl::Duration kExitNoticeTimeout = absl::Seconds(5);
// The wait for that notice ends with the call's time, but never sooner than this.
constexpr absl::Duration kShortestExitNotice = absl::Milliseconds(250);

// Once the service is known to have crashed, its wrapper's exit would only add to the output.
constexpr absl::Duration kWrapperTimeout = absl::Milliseconds(500);

constexpr uint16_t kLastStatusCode = static_cast<uint16_t>(absl::StatusCode::kUnauthenticated);

}  // namespace

Connection::Connection(std::string name, ServiceError context, std::unique_ptr<ProcessTree> service,
                       Witness witness)
    : name_(std::move(name)),
      context_(std::move(context)),
      service_(std::move(service)),
      witness_(std::make_unique<Witness>(std::move(witness))) {}

absl::Status Connection::CheckSendable(std::string_view request, CallSite& site,
                                       const Deadline& deadline) const {
  const auto refuse = [&](ServiceError::Cause cause, std::string_view why) {
    const std::string summary = absl::StrCat(site.method, " was not sent to ", name_, ": ", why);
    return Finish(NewError(site.phase, cause, summary), site);
  };
  if (deadline.cancelled()) return refuse(ServiceError::CANCELLED, "it was cancelled");
  if (request.size() > frames::kMaxPayloadBytes)
    return refuse(ServiceError::USAGE, "it is over 1 GiB");
  return absl::OkStatus();
}

absl::StatusOr<std::string> Connection::Call(frames::Method method, std::string_view request,
                                             CallSite& site, const Deadline& deadline) {
  absl::StatusOr<frames::Frame> reply = channel_->Call(
      method, request, [&](int socket, int events) { return Await(socket, events, deadline); });
  if (!reply.ok()) {
    if (CauseOf(reply.status()) == ServiceError::SYSTEM) return reply.status();
    return FailTransport(reply.status(), site, deadline);
  }
  const uint16_t code = reply->header.status;
  if (code == 0) return std::move(reply->payload);
  if (code <= kLastStatusCode) {
    const absl::Status answer(static_cast<absl::StatusCode>(code), reply->payload);
    const ServiceError error =
        witness_ ? witness_->ExplainRefusal(site.phase, name_, site.method, answer)
                 : DiagnoseRefusal(site.phase, name_, site.method, answer);
    // Only REJECTED and SYSTEM leave the service usable, and it is of no use without its spaces.
    const bool healthy =
        (error.cause() == ServiceError::REJECTED || error.cause() == ServiceError::SYSTEM) &&
        method != frames::Method::kGetSpaces;
    return healthy ? Finish(error, site) : Record([&] { return ServiceError(error); }, site);
  }
  if (code == frames::kUnreachable) return FailLostPeer(reply->payload, site, deadline.remaining());
  return FailTransport(absl::DataLossError(absl::StrCat("the unknown status ", code)), site,
                       deadline);
}

absl::Status Connection::Check(CallSite& idle) {
  RETURN_IF_ERROR(failure());
  if (!(service_ ? service_ : bridge_)->Exit()) return absl::OkStatus();
  return FailLostPeer("", idle, absl::InfiniteDuration());
}

absl::Status Connection::failure() {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

absl::Status Connection::Stop(absl::Duration grace, CallSite& site) {
  {
    const std::scoped_lock lock(mutex_);
    if (!failure_.ok()) return absl::OkStatus();
    failure_ =
        ToStatus(NewError(ServiceError::CALL, ServiceError::CLOSED, name_ + " has been stopped"));
  }
  // The bridge goes first: a gRPC server that is shutting down waits for its clients.
  if (bridge_) bridge_->BeginStop(absl::ZeroDuration());
  if (service_) service_->BeginStop(grace);
  if (bridge_) bridge_->Stop(absl::ZeroDuration());
  if (!service_) return absl::OkStatus();

  const ProcessExit exit = service_->Terminate(grace);
  // A clean exit needs no diagnosis, which would be slow.
  const bool clean = exit.exit_code == 0 || exit.signal == SIGTERM || grace == absl::ZeroDuration();
  ServiceError error;
  if (!clean) error = witness_->ExplainExit(site.phase, name_, site.when, exit);
  if (!clean && exit.forced && exit.excess_memory == 0) {
    error.MergeFrom(NewError(
        ServiceError::STOP, ServiceError::TIMED_OUT,
        absl::StrCat(name_, " was still running ", grace, " after SIGTERM, so it was killed"),
        "Make it exit on SIGTERM, or allow a longer stop grace."));
  }
  // Any exit code is accepted, since CompilerGym's services use 1 and 6 for harmless things.
  const bool harmless = error.cause() == ServiceError::KILLED ||
                        (error.has_exit_code() && error.cause() != ServiceError::CHECK_FAILED);
  if (clean || harmless) {
    service_->Stop(absl::ZeroDuration());
    return absl::OkStatus();
  }
  witness_->KillAndCollect(*service_, error);
  site.found_death = true;
  return Finish(std::move(error), site);
}

absl::Status Connection::Await(int fd, int events, const Deadline& deadline) const {
  std::array<pollfd, 2> fds{
      {{fd, static_cast<int16_t>(events)}, {service_ ? service_->exit_fd() : -1, POLLIN}}};
  const Wake wake = waits_.Wait(fds, deadline);
  if (wake == Wake::kTimedOut) return absl::DeadlineExceededError("");
  if (wake == Wake::kCancelled) return absl::CancelledError();
  return fds[0].revents ? absl::OkStatus() : absl::UnavailableError("");
}

absl::Status Connection::FailTransport(const absl::Status& failure, CallSite& site,
                                       const Deadline& deadline) {
  switch (failure.code()) {
    case absl::StatusCode::kDeadlineExceeded: {
      const std::string kind = site.phase == ServiceError::START ? "start" : "call";
      return Fail(
          ServiceError::TIMED_OUT, absl::StrCat("timed out after ", deadline.budget()), site,
          site.has_own_timeout ? "If it is only slow, give the step a longer timeout."
                               : absl::StrCat("If it is only slow, allow a longer ", kind,
                                              " timeout (", OptionName(kind + "-timeout"), ")."));
    }
    case absl::StatusCode::kCancelled:
      return Fail(ServiceError::CANCELLED, "was interrupted", site, "");
    case absl::StatusCode::kDataLoss:
      return Fail(
          ServiceError::PROTOCOL, absl::StrCat("sent ", failure.message()), site,
          "This is a fault in the service. Check that it writes to no descriptor but its own.");
    case absl::StatusCode::kResourceExhausted:
      return Fail(ServiceError::SYSTEM,
                  absl::StrCat("could not be written to (", failure.message(), ")"), site,
                  "The machine is short of memory or descriptors.");
    default:
      return FailLostPeer(failure.message(), site, deadline.remaining());
  }
}

absl::Status Connection::FailLostPeer(std::string_view detail, CallSite& site,
                                      absl::Duration time_left) {
  std::array<pollfd, 2> ends{
      {{service_ ? service_->exit_fd() : -1, POLLIN}, {bridge_ ? bridge_->exit_fd() : -1, POLLIN}}};
  if (service_) {
    // A wrapper may go on after its child's crash.
    const bool crashed = witness_->ServiceHasCrashed();
    WaitForAny(ends,
               Deadline(crashed ? kWrapperTimeout
                                : std::clamp(time_left, kShortestExitNotice, kExitNoticeTimeout)));
    if (const auto exit = service_->Exit(); exit || crashed) {
      const auto diagnose = [&] {
        return witness_->ExplainExit(site.phase, name_, site.when, exit.value_or(ProcessExit()));
      };
      return Record(diagnose, site);
    }
  }
  if (const auto exit = bridge_ ? bridge_->Exit() : std::nullopt; exit && exit->exit_code != 0) {
    ServiceError error = DiagnoseExit(
        site.phase,
        {"the bridge to " + name_, site.when, exit->exit_code, exit->signal, exit->stderr_tail});
    error.add_logs()->set_path("the bridge's stderr");
    error.mutable_logs(0)->set_tail(ValidUtf8(exit->stderr_tail));
    return Record([&] { return error; }, site);
  }
  if (!bridge_) {
    return Fail(ServiceError::PROTOCOL, "closed its connection but kept running", site,
                "Check that the service closes no descriptor but its own.");
  }
  return Fail(ServiceError::UNREACHABLE,
              absl::StrCat("could not be reached (", Abbreviate(detail, 300), ")"), site,
              detail.find("Permission denied") != std::string_view::npos
                  ? "Only its owner can connect to a service's socket. Connect as that user."
                  : "Check that the service is running, and listening at that address.");
}

absl::Status Connection::Fail(ServiceError::Cause cause, std::string_view what, CallSite& site,
                              std::string_view hint) {
  const std::string summary = absl::StrCat(name_, " ", what, " ", site.when);
  return Record([&] { return NewError(site.phase, cause, summary, hint); }, site);
}

absl::Status Connection::FailBadReply(CallSite& site, std::string_view what) {
  return Fail(ServiceError::PROTOCOL, absl::StrCat("sent ", what), site,
              "This is a fault in the service: it does not follow CompilerGym 0.2.5's protocol.");
}

absl::Status Connection::Finish(ServiceError error, const CallSite& site) const {
  error.MergeFrom(context_);
  error.set_method(site.method);
  return ToStatus(error);
}

absl::Status Connection::Record(absl::FunctionRef<ServiceError()> diagnose, CallSite& site) {
  const std::scoped_lock lock(mutex_);
  if (!failure_.ok()) return failure_;
  ServiceError error = diagnose();
  if (service_) witness_->KillAndCollect(*service_, error);
  if (bridge_) bridge_->Stop(absl::ZeroDuration());
  site.found_death = true;
  return failure_ = Finish(std::move(error), site);
}

}  // namespace spotter::internal
