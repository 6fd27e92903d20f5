// The commands that look at running services.

#include "supervisor/report/live.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "proto/activity.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/wait.h"
#include "supervisor/process/keeper/messages.h"
#include "supervisor/report/sample.h"
#include "tools/spotter/commands/commands.h"
#include "tools/spotter/output/log_reader.h"

namespace spotter::cli {
namespace {

using internal::Activity;
using internal::LiveService;
using internal::Printable;
using internal::ThreadStack;

absl::StatusOr<LiveService> FindLiveService(pid_t pid) {
  std::vector<pid_t> hosted;
  for (const LiveService& service : internal::ListLiveServices()) {
    if (service.pid == pid) return service;
    if (service.host_pid == pid) hosted.push_back(service.pid);
  }
  return internal::UsageError(
      absl::StrCat("process ", pid, " is not one of your running services"),
      hosted.empty() ? "`spotter ps` lists them. For one that has crashed, see `spotter crashes`."
                     : "It started these services: " + absl::StrJoin(hosted, ", "));
}

std::string WholeSeconds(absl::Duration time) {
  return time < absl::Seconds(1) ? "0s" : absl::FormatDuration(absl::Trunc(time, absl::Seconds(1)));
}

// Says what the service has been doing for longest. Only services on our runtime tell.
std::string DescribeActivity(const LiveService& service) {
  if (service.suspended) return "suspended by a signal";
  const auto board = internal::ActivityBoard::Open(service.working_dir);
  const std::vector<Activity> running = board.Running();
  if (running.empty()) return board.empty() ? "unknown" : "idle";
  const Activity& oldest = running.front();
  const char* kind = oldest.kind == Activity::kAction        ? "action"
                     : oldest.kind == Activity::kObservation ? "observation"
                     : oldest.kind == Activity::kParameter   ? "parameter"
                     : oldest.kind == Activity::kFork        ? "fork"
                                                             : "reset";
  return absl::StrCat(
      kind, oldest.Name().empty() ? "" : " ", Printable(oldest.Name()), ", for ",
      WholeSeconds(oldest.Elapsed()),
      running.size() > 1 ? absl::StrCat(", and ", running.size() - 1, " more") : "");
}

std::string Heading(const ThreadStack& each, int64_t alike) {
  return absl::StrCat(each.child_command.empty()
                          ? absl::StrCat("thread ", each.thread, " (", Printable(each.name), ")")
                          : absl::StrCat("child ", each.process),
                      alike > 1 ? absl::StrCat(" and ", alike - 1, " more") : "",
                      each.busy ? " is busy" : " is waiting", each.in_call ? ", in a call" : "",
                      each.child_command.empty() ? "" : ": ",
                      internal::Abbreviate(each.child_command, 300));
}

}  // namespace

absl::StatusOr<Output> Ps() {
  const std::vector<LiveService> services = internal::ListLiveServices();
  Output output{{.json = {{"services", Json::array()}}}};
  if (services.empty()) output.text = "None of your services is running.\n";
  int width = std::ssize(std::string_view("ENVIRONMENT"));
  for (const LiveService& service : services)
    width = std::max(width, static_cast<int>(Printable(service.environment).size()));
  const auto add_line = [&](const auto&... cells) {
    absl::StrAppendFormat(&output.text, "%8s %8s  %-*s %9s %9s  %s\n", cells...);
  };
  if (!services.empty()) add_line("PID", "HOST", width, "ENVIRONMENT", "MEMORY", "AGE", "DOING");
  for (const LiveService& service : services) {
    const std::string doing = DescribeActivity(service);
    output.json["services"].push_back({{"pid", service.pid},
                                       {"environment", service.environment},
                                       {"host_pid", service.host_pid},
                                       {"memory_bytes", service.memory_bytes},
                                       {"age_seconds", absl::ToDoubleSeconds(service.age)},
                                       {"working_dir", service.working_dir},
                                       {"doing", doing}});
    add_line(absl::StrCat(service.pid), absl::StrCat(service.host_pid), width,
             Printable(service.environment), absl::StrCat(service.memory_bytes >> 20, " MiB"),
             WholeSeconds(service.age), doing);
  }
  return output;
}

absl::StatusOr<Output> Logs(const Flags& flags) {
  ASSIGN_OR_RETURN(const LiveService service, FindLiveService(flags.pid));
  LogReader out(service.working_dir + internal::kStdoutFile);
  LogReader err(service.working_dir + internal::kStderrFile);
  // Check for the exit before reading, so that a pause and one more read follow the exit.
  for (bool more = flags.follow; more;) {
    more = internal::IsStillRunning(service);
    if (!WriteAll(STDOUT_FILENO, out.ReadLines()) || !WriteAll(STDOUT_FILENO, err.ReadLines()))
      break;
    const internal::Deadline pause(absl::Milliseconds(100), flags.service.cancellation.get());
    if (WaitFor(-1, 0, pause) == internal::Wake::kCancelled) break;
  }
  const std::string out_text = out.ReadRest();
  const std::string err_text = err.ReadRest();
  return Output{
      {.json = {{"stdout", out_text}, {"stderr", err_text}}, .text = out_text + err_text}};
}

absl::StatusOr<Output> Stack(const Flags& flags) {
  ASSIGN_OR_RETURN(const LiveService service, FindLiveService(flags.pid));
  // Concurrent `stack` commands would delete each other's records. Lock logs/, because the keeper
  // holds the lock on the working directory.
  const UniqueFd turn(open((service.working_dir + "/logs").c_str(), O_RDONLY | O_CLOEXEC));
  flock(turn.get(), LOCK_EX);
  const std::string doing = DescribeActivity(service);
  const internal::Sample sample =
      SampleThreads(service.working_dir, service.pid, internal::Afterwards::kCarryOn);
  const std::vector<ThreadStack>& threads = sample.threads;

  Output output{{.json = {{"pid", service.pid},
                          {"doing", doing},

                          {"threads", Json::array()}}}};
  output.AddRow("service", absl::StrCat(service.environment, ", process ", service.pid));
  output.AddRow("doing", doing);
  for (auto each = threads.begin(); each != threads.end(); ++each) {
    output.json["threads"].push_back({{"pid", each->process},
                                      {"tid", each->thread},
                                      {"name", each->name},
                                      {"busy", each->busy},
                                      {"in_call", each->in_call},
                                      {"child_command", each->child_command},
                                      {"stack", each->stack}});
    const auto alike = [&](const ThreadStack& other) {
      return other.process == each->process && other.busy == each->busy &&
             other.stack == each->stack;
    };
    if (std::any_of(threads.begin(), each, alike)) continue;
    absl::StrAppend(&output.text, "\n", Heading(*each, std::ranges::count_if(threads, alike)),
                    "\n");
    if (each->stack.empty())
      output.text += "  no stack: it takes no signal, and may not be traced\n";
    for (const std::string_view frame : absl::StrSplit(each->stack, '\n', absl::SkipEmpty()))
      absl::StrAppend(&output.text, "  ", Printable(frame), "\n");
  }
  return output;
}

}  // namespace spotter::cli
