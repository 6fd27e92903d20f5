#include "base/process_table.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "base/io.h"

namespace spotter::internal {
namespace {

std::vector<pid_t> ListChildren(pid_t parent) {
  std::vector<pid_t> children;
  // The `children` files save reading every process on the machine, but not all kernels have them.
  if (access("/proc/thread-self/children", R_OK) != 0) {
    for (const ProcessEntry& entry : ListProcesses()) {
      if (entry.parent == parent) children.push_back(entry.pid);
    }
    return children;
  }
  const std::string tasks =
      "/proc/" + (parent == getpid() ? "self" : std::to_string(parent)) + "/task/";
  for (const std::string& thread : ListDirectory(tasks)) {
    const std::string list = ReadFile(tasks + thread + "/children").value_or("");
    char* end = nullptr;
    for (const char* next = list.c_str(); const auto pid = std::strtol(next, &end, 10); next = end)
      children.push_back(static_cast<pid_t>(pid));
  }
  return children;
}

// gVisor's `children` files list every thread of each child.
bool IsMainThread(pid_t id) {
  const std::string number = std::to_string(id);
  const std::string status = ReadFile("/proc/" + number + "/status").value_or("");
  return status.find("\nTgid:\t" + number + "\n") != std::string::npos;
}

std::optional<ProcessEntry> ReadStat(pid_t id, const std::string& path) {
  const std::string stat = ReadFile(path).value_or("");
  // The name precedes the other fields, and may hold spaces and parentheses.
  const size_t name_start = stat.find('(') + 1;
  const size_t name_end = stat.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  ProcessEntry entry{.pid = id, .name = stat.substr(name_start, name_end - name_start)};
  uint64_t kernel_ticks = 0;
  const int fields = std::sscanf(  // NOLINT(bugprone-unchecked-string-to-number-conversion)
      &stat[name_end + 1],
      " %c %d %*s %d %*s %*s %*s %*s %*s %*s %*s %" SCNu64 " %" SCNu64
      " %*s %*s %*s %*s %*s %*s %" SCNu64,
      &entry.state, &entry.parent, &entry.session, &entry.cpu_ticks, &kernel_ticks,
      &entry.start_time);
  entry.cpu_ticks += kernel_ticks;
  return fields == 6 ? std::optional(entry) : std::nullopt;
}

}  // namespace

bool HasOwnProc() {
  std::array<char, 16> self{};
  return readlink("/proc/self", self.data(), self.size() - 1) > 0 &&
         self.data() == std::to_string(getpid());
}

std::optional<ProcessEntry> ReadProcess(pid_t pid) {
  return ReadStat(pid, "/proc/" + std::to_string(pid) + "/stat");
}

std::optional<ProcessEntry> ReadThread(pid_t process, pid_t thread) {
  return ReadStat(thread,
                  "/proc/" + std::to_string(process) + "/task/" + std::to_string(thread) + "/stat");
}

std::vector<int> ListNumberedEntries(const char* directory) {
  std::vector<int> numbers;
  for (const std::string& name : ListDirectory(directory)) {
    char* end = nullptr;
    const auto number = std::strtol(name.c_str(), &end, 10);
    if (*end == '\0') numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

std::vector<ProcessEntry> ListProcesses() {
  std::vector<ProcessEntry> entries;
  for (const int pid : ListNumberedEntries("/proc")) {
    if (const std::optional<ProcessEntry> entry = ReadProcess(pid)) entries.push_back(*entry);
  }
  return entries;
}

std::vector<pid_t> ListDescendants(pid_t ancestor) {
  std::vector<pid_t> tree = {ancestor};
  for (size_t i = 0; i < tree.size(); ++i) {
    for (const pid_t child : ListChildren(tree[i])) {
      // A process that is reparented during the walk may be listed twice.
      if (std::ranges::count(tree, child) == 0 && IsMainThread(child)) tree.push_back(child);
    }
  }
  tree.erase(tree.begin());
  return tree;
}

bool KillSessionOnce(pid_t session, pid_t spared) {
  if (!HasOwnProc()) return false;
  bool found = false;
  for (const ProcessEntry& entry : ListProcesses()) {
    if (entry.session != session || entry.pid == getpid() || entry.pid == spared) continue;
    if (entry.state != 'Z') {
      kill(entry.pid, SIGKILL);
      found = true;
    } else if (entry.pid != session && entry.parent == getpid()) {
      // Ask for another pass: this zombie's children may have become ours after the list was read.
      waitpid(entry.pid, nullptr, WNOHANG);
      found = true;
    }
  }
  return found;
}

std::vector<pid_t> ListOwnChildren() {
  std::vector<pid_t> children = ListChildren(getpid());
  // Keep only true children: a /proc from another PID namespace lists ids that we must not signal.
  std::erase_if(children, [](pid_t pid) {
    siginfo_t info = {};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0;
  });
  return children;
}

}  // namespace spotter::internal
