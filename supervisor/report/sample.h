// Finds where the threads of a running service, and of its children, are.

#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace spotter::internal {

struct ThreadStack {
  pid_t process = 0;
  pid_t thread = 0;
  std::string name;
  // The thread was using a CPU, and not waiting.
  bool busy = false;
  // The command line of a child of the service. It is empty for the service's own threads.
  std::string child_command;
  // The thread is serving a call.
  bool in_call = false;
  // Empty if the thread could be neither signalled nor traced.
  std::string stack;
};

struct Sample {
  // The busy threads come first, then those that are serving a call, and then children.
  std::vector<ThreadStack> threads;
  // Someone had sent the service SIGSTOP.
  bool was_stopped = false;
};

// kFreeze is for a service that is about to be killed: its threads may never run again.
enum class Afterwards { kFreeze, kCarryOn };

// `root` is the process that Spotter started, and `directory` is its working directory. Blocks for
// a tenth of a second to see which threads are busy, and then while helpers name the frames.
Sample SampleThreads(const std::string& directory, pid_t root, Afterwards afterwards);

}  // namespace spotter::internal
