#include "tools/spotter/exec/copy.h"

#include <array>
#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/process/paths.h"
#include "tools/spotter/signals.h"

namespace spotter::cli {

using internal::Deadline;
using internal::Wake;
using internal::Witness;

absl::StatusOr<Copy> Copy::Start(const Flags& flags, int index, const internal::Placed& placed) {
  const bool alone = !flags.copies;
  const std::string prefix = alone ? "" : absl::StrCat("[", index, "] ");
  // With --json, standard output is reserved for the JSON object.
  const int stdout_fd = flags.json ? STDERR_FILENO : STDOUT_FILENO;
  const Cancellation* cancellation = flags.service.cancellation.get();
  ASSIGN_OR_RETURN(Relay out, Relay::Create(stdout_fd, prefix, cancellation));
  ASSIGN_OR_RETURN(Relay err, Relay::Create(STDERR_FILENO, prefix, cancellation));

  internal::Launch launch{.command = flags.command,
                          .stdio_fds = {-1, out.child_fd(), err.child_fd()},
                          .host_handles_sigterm = true};
  if (alone) {
    // The diagnosis needs a copy of stderr, but a terminal is passed on so that isatty() stays
    // true.
    launch.stdio_fds = {STDIN_FILENO, stdout_fd,
                        isatty(STDERR_FILENO) ? STDERR_FILENO : err.child_fd()};
    launch.foreground = true;
    launch.ignored_signals = InheritedIgnoredSignals();
  }
  placed.ApplyTo(launch);
  launch.variables["SPOTTER_COPY"] = absl::StrCat(index);
  launch.variables["SPOTTER_COPIES"] = absl::StrCat(flags.copies.value_or(1));
  ASSIGN_OR_RETURN(launch.scratch, internal::ChooseScratchPath(launch.variables));
  // The program's children share out the program's resources, and must not queue behind its leases.
  const Resources& wanted = flags.service.resources;
  if (!placed.placement.gpus().empty() || wanted.cpus > 0 || wanted.pin)
    launch.variables["SPOTTER_LEASE_SCOPE"] = launch.scratch;
  if (wanted.cpus > 0) launch.variables["SPOTTER_CPUS"] = absl::StrCat(wanted.cpus);
  Witness witness(launch, {}, Witness::kAnyProgram);
  ASSIGN_OR_RETURN(auto tree, internal::ProcessTree::Start(launch));
  out.ReleaseChildEnd();
  err.ReleaseChildEnd();
  return Copy(std::filesystem::path(flags.command.front()).filename(), std::move(witness),
              std::move(out), std::move(err), std::move(tree));
}

Copy::Ending Copy::Wait(const Cancellation* cancellation, absl::Duration stop_grace) {
  const bool cancelled = Carry(Deadline(absl::InfiniteDuration(), cancellation)) != Wake::kReady;
  if (cancelled) {
    // Terminate() would not drain the pipes, so the program's last output could block it.
    kill(-pid(), SIGTERM);
    Carry(Deadline(stop_grace));
  }
  Ending ending{tree_->Terminate(absl::ZeroDuration())};
  out_.Finish();
  err_.Finish();
  ending.exit.stderr_tail = err_.tail();
  if (cancelled) {
    ending.error =
        internal::NewError(ServiceError::CALL, ServiceError::CANCELLED, name_ + " was interrupted");
  } else if (ending.exit.exit_code != 0) {
    ServiceError error = witness_.ExplainExit(ServiceError::CALL, name_, "", ending.exit);
    absl::StrReplaceAll({{"service", "program"}}, error.mutable_hint());
    error.set_stderr_tail(internal::ValidUtf8(err_.tail()));
    ending.error = std::move(error);
  }
  tree_->Stop(absl::ZeroDuration());
  return ending;
}

Wake Copy::Carry(const Deadline& deadline) {
  while (true) {
    std::array<pollfd, 3> fds{
        {{out_.fd(), POLLIN}, {err_.fd(), POLLIN}, {tree_->exit_fd(), POLLIN}}};
    const Wake wake = WaitForAny(fds, deadline);
    if (wake != Wake::kReady || fds[2].revents) return wake;
    if (fds[0].revents) out_.Pump();
    if (fds[1].revents) err_.Pump();
    // A program that writes without pause would otherwise hide a cancellation or the deadline.
    if (deadline.cancelled()) return Wake::kCancelled;
    if (deadline.remaining() == absl::ZeroDuration()) return Wake::kTimedOut;
  }
}

}  // namespace spotter::cli
