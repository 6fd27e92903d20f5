// Reads /proc. Any answer may be out of date by the time that it is returned.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace spotter::internal {

struct ProcessEntry {
  pid_t pid = 0;
  // 'Z' for a zombie.
  char state = 0;
  pid_t parent = 0;
  pid_t session = 0;
  // Tells a process from a later one with the same id.
  uint64_t start_time = 0;
  // The CPU time used so far, in hundredths of a second.
  uint64_t cpu_ticks = 0;
  // The first 15 bytes of the program's name, unless the process has renamed itself.
  std::string name;
};

std::optional<ProcessEntry> ReadProcess(pid_t pid);
std::optional<ProcessEntry> ReadThread(pid_t process, pid_t thread);

std::vector<ProcessEntry> ListProcesses();

// The children of this process, those that have ended but are not yet reaped included.
std::vector<pid_t> ListOwnChildren();

// Parents come before their children.
std::vector<pid_t> ListDescendants(pid_t ancestor);

// Sends SIGKILL to each live process of a session, except this one and `spared`, and reaps those
// that this process has adopted. Returns whether it found any. They may fork, so repeat until not.
bool KillSessionOnce(pid_t session, pid_t spared = 0);

// The entries of a directory whose names are numbers, such as /proc/self/fd.
std::vector<int> ListNumberedEntries(const char* directory);

// Whether /proc is mounted for our own PID namespace. If it is not, its ids must not be signalled.
bool HasOwnProc();

}  // namespace spotter::internal
