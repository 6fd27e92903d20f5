#include <fcntl.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <future>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/signals.h"
#include "tools/spotter/commands/commands.h"
#include "tools/spotter/exec/copy.h"
#include "tools/spotter/signals.h"

namespace spotter::cli {
namespace {

using internal::Decision;
using internal::Placed;
using internal::PlaceRequest;

struct Result {
  // The placement is unset if the copy was never placed.
  std::optional<Placement> placement;
  // The exit is unset if the copy never ran.
  std::optional<ProcessExit> exit;
  std::optional<ServiceError> error;
};

Json ToJson(int index, const Result& result) {
  Json json = {{"index", index}};
  if (result.placement) json["placement"] = MessageToJson(*result.placement);
  if (result.exit && result.exit->exit_code) json["exit_code"] = *result.exit->exit_code;
  if (result.exit && result.exit->signal != 0)
    json["signal"] = internal::SignalName(result.exit->signal);
  if (result.error) json["error"] = MessageToJson(*result.error);
  return json;
}

// Returns "" for a plain exit or a kill. Leaves out stderr, which the user has seen already.
std::string Diagnosis(ServiceError error) {
  constexpr ServiceError::Cause kPlain[] = {ServiceError::EXITED, ServiceError::KILLED,
                                            ServiceError::CANCELLED};
  if (std::ranges::count(kPlain, error.cause()) > 0 || error.signal() == "SIGPIPE") return "";
  error.clear_stderr_tail();
  return Render(error);
}

absl::StatusOr<Output> ShowPlan(const Flags& flags, const PlaceRequest& request) {
  ASSIGN_OR_RETURN(const auto plan,
                   internal::Plan(request, flags.copies.value_or(1), flags.service.start_timeout,
                                  flags.service.cancellation.get()));
  const bool waits = request.resources.when_full == WhenFull::kWait;
  Output output;
  for (int index = 0; const absl::StatusOr<Decision>& decision : plan) {
    const std::string label = absl::StrCat("copy ", index);
    Json json = {{"index", index++}, {"fits", decision.ok()}};
    if (decision.ok()) {
      json["placement"] = MessageToJson(decision->placement);
      output.AddRow(label, DescribePlacement(decision->placement));
      std::vector<std::string> changes;
      for (const auto& [name, value] : decision->variables) {
        if (request.variables.contains(name) && request.variables.at(name) == value) continue;
        json["variables"][name] = value;
        changes.push_back(absl::StrCat(name, "=", value));
      }
      if (flags.service.verbose) output.AddRow("", internal::ShellJoin(changes));
    } else {
      const std::string reason = GetServiceError(decision.status()).summary();
      json["reason"] = reason;
      output.AddRow(label, absl::StrCat(waits ? "waits: " : "fails: ", reason));
    }
    output.json["copies"].push_back(std::move(json));
  }
  return output;
}

absl::Status NeverStarted() {
  return internal::CancelledError(ServiceError::PLACE, "it never started");
}

absl::StatusOr<Output> RunOne(const Flags& flags, const PlaceRequest& request) {
  ASSIGN_OR_RETURN(Placed placed,
                   Place(request, flags.service.start_timeout, flags.service.cancellation.get()));
  // Signals are blocked until there is a child to forward them to.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &previous);
  absl::StatusOr<Copy> copy = WasInterrupted() ? NeverStarted() : Copy::Start(flags, 0, placed);
  if (copy.ok()) ForwardSignals(copy->pid());
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  RETURN_IF_ERROR(copy.status());
  placed.leases.clear();

  const Copy::Ending ending = copy->Wait(nullptr, flags.service.stop_grace);
  ForwardSignals(0);
  Output output{{}, ending.exit.exit_code, ending.exit.signal};
  output.json["copies"].push_back(ToJson(0, {placed.placement, ending.exit, ending.error}));
  if (ending.error) output.json["error"] = MessageToJson(*ending.error);
  if (const std::string text = ending.error ? Diagnosis(*ending.error) : "";
      !text.empty() && !flags.json) {
    WriteAll(STDERR_FILENO, "spotter: " + text);
  }
  return output;
}

Output Tabulate(const std::vector<Result>& results) {
  Output output;
  size_t width = 0;
  for (const Result& result : results) {
    if (result.placement) width = std::max(width, DescribePlacement(*result.placement).size());
  }
  std::optional<ServiceError> first_error;
  int failures = 0;
  for (int index = 0; const Result& result : results) {
    output.AddRow(absl::StrCat("copy ", index),
                  absl::StrFormat("%-*s  %s", width,
                                  result.placement ? DescribePlacement(*result.placement) : "-",
                                  result.error ? result.error->summary() : "ok"));
    if (result.error && ++failures == 1) first_error = result.error;
    output.json["copies"].push_back(ToJson(index++, result));
  }
  if (first_error) {
    first_error->set_summary(absl::StrCat(failures, " of ", results.size(),
                                          " copies failed. The first: ", first_error->summary()));
    if (first_error->cause() == ServiceError::EXITED) first_error->clear_hint();
    output.late_error = internal::ToStatus(*first_error);
  }
  return output;
}

absl::StatusOr<Output> RunMany(const Flags& flags, const PlaceRequest& request, int count) {
  const Cancellation* cancellation = flags.service.cancellation.get();
  for (const int signal : {SIGHUP, SIGTERM}) AlsoCancelOn(signal);
  std::vector<Result> results(count);
  std::deque<std::future<void>> running;
  // Copies start in order, so that none overtakes one that is waiting for a place.
  for (int index = 0; index < count; ++index) {
    Result& result = results[index];
    const absl::Status started = [&] {
      if (cancellation->cancelled()) return NeverStarted();
      ASSIGN_OR_RETURN(const Placed placed,
                       Place(request, flags.service.start_timeout, cancellation));
      result.placement = placed.placement;
      ASSIGN_OR_RETURN(Copy copy, Copy::Start(flags, index, placed));
      running.push_back(std::async(std::launch::async, [&result, &flags, cancellation,
                                                        copy = std::move(copy)]() mutable {
        // The copy is moved out, so that its descriptors close as soon as it ends.
        Copy::Ending ending = Copy(std::move(copy)).Wait(cancellation, flags.service.stop_grace);
        result.exit = std::move(ending.exit);
        result.error = std::move(ending.error);
      }));
      return absl::OkStatus();
    }();
    // An error that keeps the first copy from starting would stop all the others too.
    if (index == 0) RETURN_IF_ERROR(started);
    if (!started.ok()) result.error = GetServiceError(started);
    std::erase_if(running, [](const auto& copy) {
      return copy.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
  }
  running.clear();
  return Tabulate(results);
}

}  // namespace

absl::StatusOr<Output> Exec(const Flags& flags) {
  PlaceRequest request{.device = flags.service.device, .resources = flags.service.resources};
  request.resources.siblings = flags.copies.value_or(1);
  ASSIGN_OR_RETURN(request.variables, internal::ChildVariables({}));
  if (flags.dry_run) return ShowPlan(flags, request);
  // If the reader of our output goes away, the children get the SIGPIPE, and not this process.
  std::signal(SIGPIPE, SIG_IGN);
  // A closed standard stream is reopened, or one of our pipes would take its number and be passed
  // on.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  return flags.copies ? RunMany(flags, request, *flags.copies) : RunOne(flags, request);
}

}  // namespace spotter::cli
