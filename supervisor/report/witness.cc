#include "supervisor/report/witness.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/text.h"
#include "proto/frame.h"
#include "supervisor/error/diagnose_exit.h"
#include "supervisor/error/diagnose_refusal.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/signals.h"
#include "supervisor/guest/log.h"
#include "supervisor/process/paths.h"
#include "supervisor/report/capture/contract.h"
#include "supervisor/report/frame_names.h"
#include "supervisor/report/sample.h"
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

// Names the child that a hung service is most likely waiting for, or returns "".
std::string DescribeHungChild(const Sample& sample) {
  const auto child = std::ranges::find_if(
      sample.threads, [](const ThreadStack& each) { return !each.child_command.empty(); });
  if (child == sample.threads.end() || (sample.threads.front().busy && !child->busy)) return "";
  return absl::StrCat("Its child was ", child->busy ? "busy" : "waiting",
                      child->stack.empty() ? " (it could not be traced, so it has no stack)" : "",
                      ": ", Abbreviate(child->child_command, 300), "\n");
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
  return std::ranges::any_of(ReadCrashes(directory_), &Crash::is_service);
}

ServiceError Witness::ExplainRefusal(ServiceError::Phase phase, std::string_view name,
                                     std::string_view method, const absl::Status& answer) const {
  // Only INTERNAL and UNKNOWN suggest a bug. Other codes are frequent, so read no logs for them.
  const bool unexpected = absl::IsInternal(answer) || absl::IsUnknown(answer);
  const bool limits_matter = unexpected || absl::IsResourceExhausted(answer);
  ServiceError error = DiagnoseRefusal(phase, name, method, answer,
                                       limits_matter ? ReadLimits(directory_) : ResourceLimits());
  if (!unexpected) return error;
  error.set_stdout_tail(ValidUtf8(ReadTail(directory_ + kStdoutFile, kTailBytes)));
  error.set_stderr_tail(ValidUtf8(ReadTail(directory_ + kStderrFile, kTailBytes)));
  NoteCrashedChild(error);
  return error;
}

ServiceError Witness::ExplainExit(ServiceError::Phase phase, std::string_view name,
                                  std::string_view when, const ProcessExit& exit) const {
  if (exit.excess_memory > 0)
    return DiagnoseMemoryLimit(phase, name, when, exit.excess_memory, memory_limit_);
  if (std::error_code ignored; fs::exists(directory_ + frames::kClosedDescriptorsFile, ignored)) {
    return NewError(phase, ServiceError::PROTOCOL,
                    absl::StrCat(name, " closed descriptors that it did not open ", when),
                    "Code in a session must leave stdout, stderr and the runtime's sockets open.");
  }
  ExitEvidence evidence{name, when, exit.exit_code, exit.signal, exit.stderr_tail};
  evidence.python_exception = ReadPythonException(directory_);
  evidence.oom_counter_rose = oom_.Rose();
  evidence.limits = ReadLimits(directory_);
  evidence.cpu = {__builtin_cpu_supports("avx2") != 0, __builtin_cpu_supports("avx512f") != 0};
  std::string output = ReadTail(directory_ + kStderrFile, kEvidenceBytes);
  if (!output.ends_with(exit.stderr_tail)) output = exit.stderr_tail;
  // A wrapper may have sent the service's stderr to stdout, and said at most a line itself.
  if (std::ranges::count(output, '\n') <= 1) output.insert(0, exit.stdout_tail);
  evidence.stderr_tail = output;

  std::string stack;
  for (const Crash& crash : ReadCrashes(directory_)) {
    if (!Explains(crash, exit)) continue;
    evidence.native_stack = stack = Symbolize({crash.record}).front();
    evidence.exit_code.reset();
    evidence.signal = crash.signal;
    evidence.fault = crash.fault;
    break;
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
  if (error.has_exit_code()) NoteCrashedChild(error);
  return error;
}

void Witness::KillAndCollect(ProcessTree& tree, ServiceError& error) const {
  const bool hung = error.cause() == ServiceError::TIMED_OUT && !tree.Exit();
  const Sample sample =
      hung ? SampleThreads(directory_, tree.pid(), Afterwards::kFreeze) : Sample();
  AddLogs(error);
  const ProcessExit exit = tree.Stop(absl::ZeroDuration());
  error.set_stdout_tail(ValidUtf8(exit.stdout_tail));
  error.set_stderr_tail(ValidUtf8(exit.stderr_tail));
  if (!hung) return;
  error.set_hint(sample.was_stopped
                     ? "It was not slow: someone had suspended it, with SIGSTOP or a debugger."
                     : DescribeHungChild(sample) + error.hint());
  NoteCrashedChild(error);
  error.set_stack(ChooseStuckThreads(sample.threads));
  if (!error.stack().empty()) return;
  NoteMissingStack(CaptureWasLoaded(directory_)
                       ? "it blocks signals, is stuck in the kernel, or was started by a wrapper "
                         "that Spotter could not follow"
                       : WhyNotCaptured(),
                   error);
}

void Witness::NoteCrashedChild(ServiceError& error) const {
  const std::vector<Crash> crashes = ReadCrashes(directory_);
  if (crashes.empty() || crashes.back().in_chain) return;
  const Crash& crash = crashes.back();
  std::error_code ignored;
  const absl::Duration age = absl::FromChrono(fs::file_time_type::clock::now() -
                                              fs::last_write_time(crash.record, ignored));
  const std::string stack = SkipRuntimeFrames(Symbolize({crash.record}).front());
  fs::remove(crash.record, ignored);
  absl::StrAppend(error.mutable_hint(), error.hint().empty() ? "" : "\n",
                  "A child that it forked had crashed (", SignalName(crash.signal), ") ",
                  absl::Ceil(age, absl::Milliseconds(100)), " earlier, in ",
                  stack.substr(0, stack.find('\n')), ".");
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
