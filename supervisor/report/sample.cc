#include "supervisor/report/sample.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/io.h"
#include "base/process_table.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "supervisor/error/printed_stacks.h"
#include "supervisor/report/capture/contract.h"
#include "supervisor/report/frame_names.h"
#include "supervisor/report/stack_text.h"
#include "supervisor/report/stacks.h"

namespace spotter::internal {
namespace {

// A thread answers in microseconds, unless it is stuck in the kernel or starved of CPU time.
constexpr absl::Duration kAnswerTimeout = absl::Seconds(3);
constexpr size_t kMaxSampledThreads = 256;

std::string ReadProcFile(pid_t process, std::string_view name) {
  return ReadFile(absl::StrCat("/proc/", process, "/", name)).value_or("");
}

// Returns the innermost listed process that still lives, or else `root`.
Captured FindService(const std::string& directory, pid_t root) {
  const std::vector<pid_t> descendants = ListDescendants(root);
  Captured service{root};
  for (const Captured& process : ReadChain(directory)) {
    if (process.pid == root || std::ranges::count(descendants, process.pid) > 0) service = process;
  }
  return service;
}

// Watches the threads for a moment. A thread is busy if it used much of that time, or if it was
// always ready to run, which is all that a busy thread can show on an overloaded machine.
void MarkBusy(std::vector<ThreadStack>& threads) {
  constexpr int kLooks = 5;
  constexpr absl::Duration kPause = absl::Milliseconds(25);
  constexpr uint64_t kBusyTicks = 4;
  std::vector<uint64_t> first_ticks(threads.size());
  std::vector<int> times_ready(threads.size());
  for (int look = 0; look < kLooks; ++look) {
    if (look > 0) WaitFor(-1, 0, Deadline(kPause));
    for (size_t i = 0; i < threads.size(); ++i) {
      const ProcessEntry now =
          ReadThread(threads[i].process, threads[i].thread).value_or(ProcessEntry());
      if (look == 0) first_ticks[i] = now.cpu_ticks;
      times_ready[i] += now.state == 'R';
      threads[i].name = ValidUtf8(now.name);
      threads[i].busy = times_ready[i] == kLooks || now.cpu_ticks >= first_ticks[i] + kBusyTicks;
    }
  }
}

// Lists all of the service's threads. Of its descendants, it lists the busy threads, and the main
// thread of each process that is not merely waiting for children of its own.
std::vector<ThreadStack> ChooseThreads(pid_t service) {
  std::vector<pid_t> processes = ListDescendants(service);
  processes.insert(processes.begin(), service);
  std::vector<ThreadStack> threads;
  std::vector<pid_t> parents;
  for (const pid_t process : processes) {
    const std::optional<ProcessEntry> entry = ReadProcess(process);
    if (!entry || (entry->state == 'Z' && process != service)) continue;
    parents.push_back(entry->parent);
    std::string command;
    if (process != service) {
      const std::string words = ReadProcFile(process, "cmdline");
      command = words.empty() ? Printable(entry->name)
                              : ShellJoin(absl::StrSplit(words, '\0', absl::SkipEmpty()));
    }
    std::vector<int> ids = ListNumberedEntries(absl::StrCat("/proc/", process, "/task").c_str());
    std::ranges::sort(ids);
    for (const pid_t id : ids) threads.push_back({process, id, "", false, command});
  }
  MarkBusy(threads);
  std::erase_if(threads, [&](const ThreadStack& each) {
    return each.process != service && !each.busy &&
           (each.thread != each.process || std::ranges::count(parents, each.process) > 0);
  });
  std::ranges::stable_partition(threads, &ThreadStack::busy);
  threads.resize(std::min(threads.size(), kMaxSampledThreads));
  return threads;
}

// Whether the thread would run the capture library's handler now.
bool TakesSampleSignal(const ThreadStack& target) {
  const std::string status =
      ReadProcFile(target.process, absl::StrCat("task/", target.thread, "/status"));
  // gVisor shows no signal masks. Few programs block the signal or replace our handler.
  if (!absl::StrContains(status, "SigCgt:")) return true;
  const auto in_mask = [&](std::string_view key) {
    const size_t at = status.find(key);
    uint64_t mask = 0;
    return at != std::string::npos &&
           absl::SimpleHexAtoi(status.substr(at + key.size(), 17), &mask) &&
           (mask >> (capture::kSampleSignal - 1) & 1);
  };
  return in_mask("SigCgt:") && !in_mask("SigBlk:");
}

// Gets raw stacks from threads in two ways, each of which skips the threads that have one already.
class Sampler {
 public:
  Sampler(std::string directory, const std::vector<ThreadStack>& threads)
      : directory_(std::move(directory)), threads_(threads) {
    mkdir((directory_ + capture::kDirectory).c_str(), 0700);
    // An earlier sample's files must not pass for this one's.
    for (const std::string& name : ListDirectory(directory_ + capture::kDirectory)) {
      const std::string path = directory_ + capture::kDirectory + name;
      if (path.starts_with(directory_ + capture::kThreadFilePrefix)) unlink(path.c_str());
    }
  }

  std::string RecordOf(const ThreadStack& each) const {
    return absl::StrCat(directory_, capture::kThreadFilePrefix, each.thread);
  }

  // Asks each thread that has the capture library to record itself.
  void Signal(Afterwards afterwards) const {
    const std::string fifo = directory_ + capture::kDoneFifo;
    mkfifo(fifo.c_str(), 0600);
    const UniqueFd done(open(fifo.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
    if (!done.valid()) return;
    if (afterwards == Afterwards::kFreeze) mkdir((directory_ + capture::kFreezeFile).c_str(), 0700);
    std::map<pid_t, bool> has_library;
    int asked = 0;
    for (const ThreadStack& each : threads_) {
      if (HasRecord(each)) continue;
      const auto [known, is_new] = has_library.try_emplace(each.process);
      if (is_new)
        known->second =
            absl::StrContains(ReadProcFile(each.process, "maps"), capture::kLibraryName);
      asked += known->second && TakesSampleSignal(each) &&
               syscall(SYS_tgkill, each.process, each.thread, capture::kSampleSignal) == 0;
    }
    // A stopped process handles no signal until it is continued.
    for (const auto& [process, signalled] : has_library) {
      if (signalled && afterwards == Afterwards::kFreeze) kill(process, SIGCONT);
    }
    const Deadline deadline(kAnswerTimeout);
    for (char byte = 0; asked > 0 && WaitFor(done.get(), POLLIN, deadline) == Wake::kReady;)
      asked -= read(done.get(), &byte, 1) == 1;
  }

  // Reads each thread from outside, where the kernel allows ptrace.
  void Trace() const {
    std::vector<std::string> arguments = {directory_ + capture::kThreadFilePrefix};
    for (const ThreadStack& each : threads_) {
      if (!HasRecord(each)) arguments.push_back(absl::StrCat(each.thread));
    }
    if (arguments.size() > 1) RunHelper("spotter-unwind", arguments, 2 * kAnswerTimeout);
  }

 private:
  bool HasRecord(const ThreadStack& each) const {
    return access(RecordOf(each).c_str(), F_OK) == 0;
  }

  const std::string directory_;
  const std::vector<ThreadStack>& threads_;
};

}  // namespace

Sample SampleThreads(const std::string& directory, pid_t root, Afterwards afterwards) {
  // Ids from another PID namespace's /proc must not be signalled.
  if (!HasOwnProc()) return {};
  const Captured service = FindService(directory, root);
  Sample sample{ChooseThreads(service.pid),
                ReadProcess(service.pid).value_or(ProcessEntry()).state == 'T'};
  const Sampler sampler(directory, sample.threads);
  // A signal cuts a sleep short, and tracing does not, so a service that must carry on is traced
  // if possible. Only a signal gives Python's frames, but Python resumes its sleeps by itself.
  const bool may_signal = afterwards == Afterwards::kFreeze || !sample.was_stopped;
  const bool signal_first = afterwards == Afterwards::kFreeze || service.python;
  if (may_signal && signal_first) sampler.Signal(afterwards);
  sampler.Trace();
  if (may_signal && !signal_first) sampler.Signal(afterwards);

  std::vector<std::string> records;
  records.reserve(sample.threads.size());
  for (const ThreadStack& each : sample.threads) records.push_back(sampler.RecordOf(each));
  const std::vector<std::string> stacks = Symbolize(records);
  for (size_t i = 0; i < records.size(); ++i) {
    const std::string printed = ValidUtf8(ReadTail(records[i] + capture::kPythonSuffix, 1 << 16));
    const std::string python = absl::StrJoin(PythonFrames(printed), "\n");
    const std::string stack = FoldInterpreterFrames(stacks[i], python);
    // The C library's frames say nothing that the Python frame which called them does not.
    const std::string own = SkipRuntimeFrames(stack);
    sample.threads[i].stack = !python.empty() && own.starts_with(python) ? own : stack;
    sample.threads[i].in_call = IsServingCall(stack);
  }
  std::ranges::stable_sort(sample.threads, std::greater(), [](const ThreadStack& each) {
    return std::tuple(each.busy, each.in_call, !each.child_command.empty());
  });
  return sample;
}

}  // namespace spotter::internal
