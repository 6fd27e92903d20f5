#include "supervisor/report/witness.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "supervisor/error/diagnose_exit.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/printed_stacks.h"
#include "supervisor/error/signals.h"
#include "supervisor/error/text.h"
#include "supervisor/guest/log.h"
#include "supervisor/process/paths.h"
#include "supervisor/report/capture/contract.h"
#include "supervisor/report/stack_text.h"
#include "supervisor/report/stacks.h"

namespace spotter::internal {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLogs = 6;
constexpr size_t kLogTailBytes = 8192;
// The diagnosis reads this much of stderr, to find the start of a long message or report.
constexpr size_t kEvidenceBytes = size_t{1} << 18;

// Whether `crash` caused `exit`. The crash may have been a helper's, which the service survived.
bool Explains(const Crash& crash, const ProcessExit& exit) {
  return crash.is_service || exit.exit_code == 128 + crash.signal ||
         (crash.in_chain && exit.signal == crash.signal);
}

void NoteMissingStack(std::string_view reason, ServiceError& error) {
  absl::StrAppend(error.mutable_hint(), "\nThere is no stack, because ", ValidUtf8(reason), ".");
}

}  // namespace

Witness::Witness(Launch& launch, std::vector<std::string> log_files, Subject subject)
    : program_(std::filesystem::path(launch.directory) /
               FindProgram(launch.command.front(), launch.variables)),
      directory_(launch.scratch),
      log_files_(std::move(log_files)),
      oom_(launch.variables),
      memory_limit_(launch.memory_limit),
      obstacle_(AddCapture(launch, program_, /*confine=*/subject == kService)) {
  if (!obstacle_.empty()) Log(LogLevel::kInfo, "no stacks will be captured, because " + obstacle_);
}

std::string Witness::WhyNotCaptured() const {
  if (!obstacle_.empty()) return obstacle_;
  if (std::error_code error; !fs::exists(directory_, error))
    return "another program removed its working directory";
  if (!CaptureWasLoaded(directory_)) return WhyCaptureWasNotLoaded(program_);
  return "it was started by a wrapper that Spotter could not follow, or it bypasses the C library";
}

std::string Witness::WhyOpenToOtherUsers(int port) const {
  if (IsPortGuarded(directory_, port)) return "";
  return CanTellUsersApart() ? WhyNotCaptured()
                             : absl::StrCat("this kernel has no ", capture::kTcpTable);
}

bool Witness::ServiceHasCrashed() const {
  const std::optional<Crash> crash = ReadCrash(directory_);
  return crash && crash->is_service;
}

ServiceError Witness::ExplainExit(ServiceError::Phase phase, std::string_view name,
                                  std::string_view when, const ProcessExit& exit) const {
  if (exit.excess_memory > 0)
    return DiagnoseMemoryLimit(phase, name, when, exit.excess_memory, memory_limit_);
  ExitEvidence evidence{name, when, exit.exit_code, exit.signal, exit.stderr_tail};
  evidence.python_exception = ReadPythonException(directory_);
  evidence.oom_counter_rose = oom_.Rose();
  evidence.shared_memory_is_full = IsFull("/dev/shm");
  std::string output = ReadTail(directory_ + kStderrFile, kEvidenceBytes);
  if (!output.ends_with(exit.stderr_tail)) output = exit.stderr_tail;
  // A wrapper may have sent the service's stderr to stdout, and said at most a line itself.
  if (std::ranges::count(output, '\n') <= 1) output.insert(0, exit.stdout_tail);
  evidence.stderr_tail = output;

  std::string stack;
  if (const std::optional<Crash> crash = ReadCrash(directory_); crash && Explains(*crash, exit)) {
    stack = CrashStack(directory_);
    evidence.exit_code.reset();
    evidence.signal = crash->signal;
    evidence.stack_overflow = crash->origin == capture::kStackOverflow;
    evidence.signal_came_from_outside = crash->origin == capture::kOtherProcess;
    evidence.native_stack = stack;
  }
  ServiceError error = DiagnoseExit(phase, evidence);
  // A service may remove its own directory as it exits, so its last words must name a missing file.
  if (error.cause() == ServiceError::EXITED && NamesMissingFileIn(directory_, exit.stderr_tail) &&
      LacksSentinel(directory_)) {
    return NewError(phase, ServiceError::SYSTEM,
                    absl::StrCat(name, " lost its working directory ", when),
                    CleanerHint(directory_));
  }
  if (error.cause() != ServiceError::CRASHED) error.set_stack(SkipRuntimeFrames(error.stack()));
  // A shell reports its child's signal as an exit code.
  const SignalInfo* signal =
      FindSignal(evidence.signal ? evidence.signal : exit.exit_code.value_or(0) - 128);
  if (signal && signal->is_fault && error.has_signal() && error.stack().empty())
    NoteMissingStack(WhyNotCaptured(), error);
  return error;
}

void Witness::KillAndCollect(ProcessTree& tree, ServiceError& error) const {
  const bool hung = error.cause() == ServiceError::TIMED_OUT && !tree.Exit();
  const Stuck stuck = hung ? FreezeAndLook(directory_, tree) : Stuck();
  AddLogs(error);
  const ProcessExit exit = tree.Stop(absl::ZeroDuration());
  error.set_stdout_tail(ValidUtf8(exit.stdout_tail));
  error.set_stderr_tail(ValidUtf8(exit.stderr_tail));
  if (!hung) return;
  if (stuck.was_stopped)
    error.set_hint("It was not slow: someone had suspended it, with SIGSTOP or a debugger.");
  // FreezeAndLook() caused Python's dump, so remove it from the service's own output.
  const FaultDump dump = FindFaultDump(error.stderr_tail());
  error.set_stderr_tail(error.stderr_tail().substr(0, dump.start));
  error.set_stack(JoinStacks(dump.all_threads, stuck.stack));
  if (!error.stack().empty()) return;
  NoteMissingStack(CaptureWasLoaded(directory_)
                       ? "it blocks signals, is stuck in the kernel, or was started by a wrapper "
                         "that Spotter could not follow"
                       : WhyNotCaptured(),
                   error);
}

void Witness::AddLogs(ServiceError& error) const {
  std::vector<std::pair<fs::file_time_type, std::string>> by_age;
  std::error_code ignored;
  for (const std::string& name : ListDirectory(directory_ + "/logs")) {
    by_age.emplace_back(fs::last_write_time(fs::path(directory_) / "logs" / name, ignored),
                        "logs/" + name);
  }
  // Sort the newest first. If a file has several names, its shortest comes first.
  std::ranges::sort(by_age, [](const auto& a, const auto& b) {
    return std::pair(b.first, a.second.size()) < std::pair(a.first, b.second.size());
  });
  std::vector<std::string> names = log_files_;
  for (const auto& [time, name] : by_age) names.push_back(name);

  std::set<std::string> seen;
  for (const std::string& name : names) {
    if (error.logs_size() == kMaxLogs) return;
    const std::string tail = ValidUtf8(ReadTail(fs::path(directory_) / name, kLogTailBytes));
    if (tail.empty() || !seen.insert(tail).second) continue;
    ServiceError::Log* entry = error.add_logs();
    entry->set_path(ValidUtf8(name));
    entry->set_tail(tail);
  }
}

}  // namespace spotter::internal
