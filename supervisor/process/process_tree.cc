#include "supervisor/process/process_tree.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/process/keeper/memory.h"
#include "supervisor/process/keeper/scratch.h"
#include "supervisor/process/paths.h"

namespace spotter::internal {
namespace {

// Executing a program takes a millisecond, unless its file system is slow or stuck.
constexpr absl::Duration kSpawnTimeout = absl::Seconds(30);
// How long SIGKILL gets to work. A process that is stuck in a driver can outlast any wait.
constexpr absl::Duration kKillTimeout = absl::Seconds(5);

// A large directory is slow to remove.
constexpr absl::Duration kRemovalTimeout = absl::Seconds(30);

bool HasNul(const std::string& text) { return absl::StrContains(text, '\0'); }

absl::StatusOr<KeeperRequest> Prepare(const Launch& launch) {
  RETURN_IF_ERROR(ValidateCommand(launch.command));
  if (HasNul(launch.directory)) return UsageError("the directory's name holds a NUL byte");
  KeeperRequest request{.program = FindProgram(launch.command.front(), launch.variables),
                        .argv = launch.command,
                        .directory = launch.directory,
                        .scratch = launch.scratch,
                        .scratch_entries = launch.scratch_entries,
                        .cpus = launch.cpus,
                        .process_group = launch.foreground ? getpgrp() : 0,
                        .ignored_signals = launch.ignored_signals,
                        .host_handles_sigterm = launch.host_handles_sigterm,
                        .memory_limit = launch.memory_limit,
                        .batch = launch.batch,
                        // Ray sets this variable in its workers. Other hosts are spared a process.
                        .shielded = getenv("RAY_RAYLET_PID") != nullptr,
                        .passed_fd = launch.passed_fd,
                        .watch_fd = launch.watch_fd,
                        .echo_fd = launch.echo ? STDERR_FILENO : -1,
                        .stdio_fds = launch.stdio_fds,
                        .lease_fds = launch.lease_fds};
  if (request.program.empty()) {
    return ToStatus(DiagnoseSpawn({.path = launch.command.front(), .error_number = ENOENT}));
  }
  for (const auto& [name, value] : launch.variables) {
    request.environment.push_back(absl::StrCat(name, "=", value));
  }
  return request;
}

absl::Status Explain(const StartReport& report, const KeeperRequest& request) {
  switch (report.outcome) {
    case StartReport::kStarted:
      return absl::OkStatus();
    case StartReport::kScratchFailed:
      return SystemError(ServiceError::SPAWN, "create " + request.scratch, report.error_number);
    case StartReport::kChdirFailed:
      return UsageError(absl::StrCat("cannot enter the directory ", request.directory, ": ",
                                     ErrnoText(report.error_number)));
    case StartReport::kExecFailed:
      return ToStatus(DiagnoseSpawn(InspectProgram(
          std::filesystem::path(request.directory) / request.program, report.error_number)));
    default:
      return SystemError(ServiceError::SPAWN, "start a process", report.error_number);
  }
}

// Explains why a keeper sent no StartReport.
absl::Status ExplainSilence(const KeeperLink& keeper, const KeeperRequest& request) {
  if (keeper.WasKilled()) {
    return ToStatus(
        NewError(ServiceError::SPAWN, ServiceError::KILLED,
                 "spotter-keeper was killed (SIGKILL) before it could run " + request.program,
                 "Spotter did not send that signal. A person, a job scheduler or a lack of memory "
                 "did."));
  }
  return ToStatus(NewError(
      ServiceError::SPAWN, ServiceError::SYSTEM,
      "spotter-keeper ended or hung before it could run " + request.program,
      absl::StrCat("Check the limits on processes and memory (`ulimit -a`), and that the limit of ",
                   sysconf(_SC_OPEN_MAX), " descriptors is not reached.")));
}

absl::Status WithCommand(const absl::Status& status, const Launch& launch) {
  ServiceError error = GetServiceError(status);
  for (const std::string& word : launch.command) error.add_command(Abbreviate(word, 4096));
  return ToStatus(error);
}

absl::Duration Bounded(absl::Duration grace) {
  return std::clamp(grace, absl::ZeroDuration(), absl::Hours(24));
}

}  // namespace

absl::Status ValidateCommand(const std::vector<std::string>& command) {
  if (command.empty() || command.front().empty()) {
    return UsageError("the command is empty", "Give the program to run, then its arguments.");
  }
  if (std::ranges::any_of(command, HasNul)) return UsageError("the command holds a NUL byte");
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<ProcessTree>> ProcessTree::Start(const Launch& launch,
                                                                const Deadline& for_template) {
  absl::StatusOr<KeeperRequest> request = Prepare(launch);
  if (!request.ok()) return WithCommand(request.status(), launch);
  absl::StatusOr<KeeperLink> keeper =
      launch.template_fd < 0 ? KeeperLink::Spawn(*request)
                             : KeeperLink::SpawnThrough(launch.template_fd, for_template);
  if (!keeper.ok()) return WithCommand(keeper.status(), launch);
  std::unique_ptr<ProcessTree> tree(new ProcessTree(*std::move(keeper), launch.scratch));

  const std::string bytes = Encode(*request);
  const Deadline deadline(kSpawnTimeout);
  const auto send_unless_inherited = [&](const int* fd) {
    return launch.template_fd < 0 || *fd < 0 || tree->keeper_.SendDescriptor(*fd, deadline);
  };
  StartReport report;
  if (!tree->keeper_.Send(absl::StrCat(AsBytes(uint64_t{bytes.size()}), bytes), deadline) ||
      !std::ranges::all_of(request->descriptors(), send_unless_inherited) ||
      !tree->keeper_.Receive(&report, sizeof report, deadline)) {
    return WithCommand(ExplainSilence(tree->keeper_, *request), launch);
  }
  if (const absl::Status failure = Explain(report, *request); !failure.ok()) {
    // After a failed start there is no tree. The keeper exits by itself, and sends nothing more.
    tree->exit_.emplace();
    tree->terminated_ = tree->tree_gone_ = true;
    // The keeper has removed the directory, or has failed to create it because it is another's.
    tree->scratch_.clear();
    return WithCommand(failure, launch);
  }
  tree->pid_ = report.pid;
  tree->companion_ = launch.companion;
  return tree;
}

ProcessTree::ProcessTree(KeeperLink keeper, std::string scratch)
    : keeper_(std::move(keeper)), scratch_(std::move(scratch)) {}

ProcessTree::~ProcessTree() {
  if (!mark_.inherited()) Stop(absl::ZeroDuration());
}

uint64_t ProcessTree::MeasureMemory() const { return DescendantMemory(keeper_.pid()); }

std::optional<ProcessExit> ProcessTree::Exit() {
  // Test `exit_seen_` last, because another thread may set it and drain the socket meanwhile.
  if (WaitFor(exit_fd(), POLLIN, Deadline(absl::ZeroDuration())) != Wake::kReady && !exit_seen_)
    return std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (!exit_) exit_ = ReadExit(Deadline(kKillTimeout));
  return exit_;
}

void ProcessTree::KeepAsTemplate() {
  const std::scoped_lock lock(mutex_);
  keeper_.Send(AsBytes(StopCommand{StopCommand::kKeepAsTemplate}), Deadline(kKillTimeout));
}

void ProcessTree::BeginStop(absl::Duration grace) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(stop_begun_, true)) return;
  keeper_.Send(AsBytes(StopCommand{absl::ToInt64Milliseconds(Bounded(grace))}),
               Deadline(kKillTimeout));
}

ProcessExit ProcessTree::Terminate(absl::Duration grace) {
  BeginStop(grace);
  const std::scoped_lock lock(mutex_);
  const Deadline deadline(Bounded(grace) + kKillTimeout);
  const bool first = !std::exchange(terminated_, true);
  if (!exit_) exit_ = ReadExit(deadline);
  exit_seen_ = true;
  if (first) tree_gone_ = keeper_.AwaitNextMilestone(deadline);
  return *exit_;
}

ProcessExit ProcessTree::Stop(absl::Duration grace) {
  ProcessExit exit = Terminate(grace);
  const std::scoped_lock lock(mutex_);
  if (std::exchange(stopped_, true)) return exit;
  companion_ = nullptr;
  if (!keeper_.Join(Deadline(tree_gone_ ? kRemovalTimeout : absl::ZeroDuration()))) {
    Log(LogLevel::kWarning,
        absl::StrCat("process ", pid_,
                     " or one of its children has survived "
                     "SIGKILL. It will be cleaned up when the kernel lets go."));
    return exit;
  }
  // The keeper has already removed the directory, unless it was killed.
  if (!scratch_.empty()) RemoveScratch(scratch_);
  // On a kernel without subreapers, the tree's dead orphans have come to PID 1 to be reaped.
  if (getpid() == 1) keeper_.KillSession(Deadline(absl::ZeroDuration()));
  return exit;
}

ProcessExit ProcessTree::ReadExit(const Deadline& deadline) {
  ExitReport report;
  ProcessExit exit;
  const auto receive = [&](std::string& tail, size_t size) {
    tail.resize(std::min(size, kTailBytes));
    return keeper_.Receive(tail.data(), tail.size(), deadline);
  };
  if (!keeper_.Receive(&report, sizeof report, deadline) ||
      !receive(exit.stdout_tail, report.stdout_bytes) ||
      !receive(exit.stderr_tail, report.stderr_bytes)) {
    // No report came: either the program is stuck as it exits, or it died with a killed keeper.
    const bool stuck = deadline.remaining() == absl::ZeroDuration();
    if (!stuck) keeper_.KillSession(deadline);
    return {.signal = SIGKILL, .forced = stuck};
  }
  if (WIFEXITED(report.wait_status)) {
    exit.exit_code = WEXITSTATUS(report.wait_status);
  } else {
    exit.signal = WTERMSIG(report.wait_status);
  }
  exit.forced = report.forced;
  exit.excess_memory = report.excess_memory;
  return exit;
}

}  // namespace spotter::internal
