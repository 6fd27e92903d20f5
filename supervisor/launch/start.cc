#include "supervisor/launch/start.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "supervisor/channel/handshake.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/host/cuda.h"
#include "supervisor/launch/compiler_gym_variables.h"
#include "supervisor/placement/hide_driver.h"
#include "supervisor/placement/place.h"
#include "supervisor/process/paths.h"

namespace spotter::internal {
namespace {

absl::Status Validate(const ServiceOptions& options) {
  constexpr absl::Duration kZero = absl::ZeroDuration();
  if (options.start_timeout <= kZero || options.call_timeout <= kZero ||
      options.stop_grace < kZero) {
    return UsageError("timeouts must be above zero, and the stop grace must not be negative");
  }
  return CheckNotInherited(options.cancellation.get());
}

absl::StatusOr<Started> AskForSpaces(std::unique_ptr<Connection> connection,
                                     const Deadline& deadline) {
  CallSite site{ServiceError::START, "during its first call, GetSpaces", "GetSpaces"};
  RETURN_IF_ERROR(connection->CheckSendable("", site, deadline));
  ASSIGN_OR_RETURN(const std::string reply,
                   connection->Call(frames::Method::kGetSpaces, "", site, deadline));
  Started started{.connection = std::move(connection)};
  if (!started.spaces.ParseFromString(reply)) return started.connection->FailBadReply(site);

  // Crash reports need the version, so ask while the service can still answer. It may refuse.
  CallSite next{ServiceError::START, "during GetVersion", "GetVersion"};
  const absl::StatusOr<std::string> version =
      started.connection->Call(frames::Method::kGetVersion, "", next, deadline);
  if (!version.ok() && CauseOf(version.status()) != ServiceError::REJECTED) return version.status();
  if (!started.version.ParseFromString(version.value_or("")))
    return started.connection->FailBadReply(next);
  return started;
}

// Returns a short form of the command, such as "python judge.py".
std::string ShortCommand(const std::vector<std::string>& command) {
  const auto add_file_name = [](std::string* out, std::string_view word) {
    *out += word.starts_with('-') ? word : word.substr(word.rfind('/') + 1);
  };
  return Abbreviate(absl::StrJoin(command, " ", add_file_name), 40);
}

// Starts the program, or has `origin` fork it if that is not null. A program that turns out to be a
// template is added to `templates`, and forks the service.
absl::StatusOr<Started> Spawn(const Program& program, const ServiceOptions& options,
                              const std::string& id, const Placed& placed, Driver driver,
                              const Deadline& deadline, Templates* templates,
                              std::shared_ptr<const Template> origin) {
  Placement placement = placed.placement;
  if (driver == Driver::kHidden) placement.set_driver_hidden(true);
  const ServiceLaunch service{placement, options.transport == Transport::kGrpc, program.log_files,
                              id.empty() ? ShortCommand(program.command) : id};
  std::string working_dir;
  const auto launch_one = [&]() -> absl::StatusOr<std::unique_ptr<Connection>> {
    Launch launch{
        .command = program.command, .directory = program.directory, .echo = options.verbose};
    placed.ApplyTo(launch);
    if (origin) {
      launch.scratch = NewScratchPathIn(origin->working_dir);
      launch.template_fd = origin->connection->template_fd();
      launch.companion = origin;
    } else {
      ASSIGN_OR_RETURN(launch.scratch, ChooseScratchPath(launch.variables));
    }
    working_dir = launch.scratch;
    if (launch.directory == kInWorkingDirectory) launch.directory = launch.scratch;
    AddCompilerGymVariables(launch);
    if (driver == Driver::kHidden) HideDriver(launch);
    return LaunchService(std::move(launch), service, deadline);
  };
  ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection, launch_one());
  if (!origin && connection->template_fd() >= 0) {
    origin = std::make_shared<Template>(std::move(connection), working_dir);
    if (templates) origin = templates->Share({placed.variables, driver == Driver::kHidden}, origin);
    ASSIGN_OR_RETURN(connection, launch_one());
  }
  if (connection->template_fd() >= 0) {
    CallSite site{ServiceError::START, "after it was forked"};
    return connection->FailBadReply(site, "a template's greeting");
  }
  ASSIGN_OR_RETURN(Started started, AskForSpaces(std::move(connection), deadline));
  if (templates) started.origin = std::move(origin);
  started.placement = std::move(placement);
  started.working_dir = std::move(working_dir);
  return started;
}

absl::StatusOr<Started> TryStart(const Program& program, const ServiceOptions& options,
                                 const std::string& id, const Placed& placed, Driver driver,
                                 const Deadline& deadline, Templates* templates) {
  if (auto origin =
          templates ? templates->Find({placed.variables, driver == Driver::kHidden}) : nullptr) {
    absl::StatusOr<Started> forked =
        Spawn(program, options, id, placed, driver, deadline, templates, origin);
    if (forked.ok() || deadline.cancelled() || deadline.remaining() == absl::ZeroDuration())
      return forked;
    // The template may have been killed, or have lost its directory.
    Log(LogLevel::kInfo, GetServiceError(forked.status()).summary() + "; starting a new template");
    templates->Forget(origin);
  }
  return Spawn(program, options, id, placed, driver, deadline, templates, nullptr);
}

// Merges the failures with the driver visible and hidden. The first leads, since the user would see
// it when running the service by hand. The hidden driver is never reported as a missing library.
ServiceError CombineFailures(ServiceError visible, ServiceError hidden) {
  if (hidden.cause() == ServiceError::MISSING_LIBRARY && DriverMayBeToBlame(hidden)) {
    const Placement placement = hidden.placement();
    hidden = NewError(ServiceError::START, ServiceError::CUDA_UNAVAILABLE,
                      "it links the CUDA driver directly, and cannot start at all");
    *hidden.mutable_placement() = placement;
    visible.set_hint(visible.hint() + "\nIf it needs a working GPU, see `spotter doctor`.");
  }
  hidden.set_summary("with the driver hidden, " + hidden.summary());
  *visible.add_attempts() = std::move(hidden);
  return visible;
}

// A failure that says nothing of CUDA can still be the driver's doing.
absl::Status WithDriverHint(ServiceError error, const Placed& placed, GpuUse gpu_use) {
  const bool unexplained =
      error.cause() == ServiceError::TIMED_OUT || error.cause() == ServiceError::CRASHED;
  if (!unexplained || gpu_use == GpuUse::kNever || error.placement().driver_hidden())
    return ToStatus(error);
  const CudaReport& report = placed.cuda.report;
  if (placed.cuda.dangerous) {
    error.set_hint(absl::StrCat("In the probe, ", report.reason(), ".\n", report.hint()));
  } else if (report.state() == CudaReport::UNKNOWN && DriverFileIsVisible(placed.variables)) {
    error.set_hint(error.hint() +
                   "\nIf it loads the CUDA driver, `spotter doctor` shows whether that works.");
  }
  return ToStatus(error);
}

}  // namespace

absl::StatusOr<Started> StartService(const Program& program, const ServiceOptions& options,
                                     const std::string& id, Templates* templates) {
  RETURN_IF_ERROR(Validate(options));
  RETURN_IF_ERROR(ValidateCommand(program.command));
  PlaceRequest request{
      .device = options.device, .gpu_use = program.gpu_use, .resources = options.resources};
  ASSIGN_OR_RETURN(request.variables, ChildVariables(options.variables));
  ASSIGN_OR_RETURN(const Placed placed,
                   Place(request, options.start_timeout, options.cancellation.get()));

  const Deadline deadline(options.start_timeout, options.cancellation.get());
  const Driver first = FirstAttempt(placed, program.gpu_use);
  absl::StatusOr<Started> started =
      TryStart(program, options, id, placed, first, deadline, templates);
  if (started.ok()) return started;
  ServiceError error = GetServiceError(started.status());
  if (ShouldRetryStart(error, placed, program.gpu_use)) {
    const bool hide = first == Driver::kVisible;
    Log(LogLevel::kInfo, absl::StrCat(error.summary(), "; trying with the CUDA driver ",
                                      hide ? "hidden" : "visible"));
    started = TryStart(program, options, id, placed, hide ? Driver::kHidden : Driver::kVisible,
                       deadline, templates);
    if (started.ok() || CauseOf(started.status()) == ServiceError::CANCELLED) return started;
    ServiceError other = GetServiceError(started.status());
    if (!hide) std::swap(error, other);
    error = CombineFailures(std::move(error), std::move(other));
  }
  return WithDriverHint(std::move(error), placed, program.gpu_use);
}

absl::StatusOr<Started> AttachService(const std::string& address, const ServiceOptions& options,
                                      OnDisconnect on_disconnect) {
  RETURN_IF_ERROR(Validate(options));
  if (!absl::StrContains(address, ':')) {
    return UsageError(absl::StrCat("\"", address, "\" is not an address"),
                      "Use host:port or unix:path.");
  }
  if (options.device != Device::kAuto || options.resources != Resources()) {
    return UsageError(
        "Spotter cannot choose the device or resources of a service that is already running",
        "Leave them at their defaults.");
  }
  const Deadline deadline(options.start_timeout, options.cancellation.get());
  ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection,
                   ConnectToService(address, on_disconnect, deadline));
  return AskForSpaces(std::move(connection), deadline);
}

}  // namespace spotter::internal
