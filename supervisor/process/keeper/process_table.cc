#include "supervisor/process/keeper/process_table.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "base/io.h"

namespace spotter::internal {

std::optional<ProcessEntry> ReadProcess(pid_t pid) {
  const std::string stat = ReadFile("/proc/" + std::to_string(pid) + "/stat").value_or("");
  // The name before these fields may hold spaces and parentheses.
  const size_t name_end = stat.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  ProcessEntry entry{pid};
  const int fields = std::sscanf(  // NOLINT(bugprone-unchecked-string-to-number-conversion)
      &stat[name_end + 1],
      " %c %d %*s %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu64,
      &entry.state, &entry.parent, &entry.session, &entry.start_time);
  return fields == 4 ? std::optional(entry) : std::nullopt;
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

std::vector<pid_t> ListOwnChildren() {
  std::vector<pid_t> children;
  // Not every kernel has this file, but it saves reading one for each process on the machine.
  if (const std::optional<std::string> list = ReadFile("/proc/thread-self/children")) {
    char* end = nullptr;
    for (const char* next = list->c_str(); const auto pid = std::strtol(next, &end, 10);
         next = end) {
      children.push_back(static_cast<pid_t>(pid));
    }
  } else {
    for (const ProcessEntry& entry : ListProcesses()) {
      if (entry.parent == getpid()) children.push_back(entry.pid);
    }
  }
  // A /proc from another PID namespace has other numbers, which must never be signalled.
  std::erase_if(children, [](pid_t pid) {
    siginfo_t info = {};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0;
  });
  return children;
}

}  // namespace spotter::internal
