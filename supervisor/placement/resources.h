#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/time/time.h"

namespace spotter {

// What to do with a request that does not fit.
enum class WhenFull {
  // Under Device::kAuto, a child that gets no GPU runs on the CPU, and its placement says why. Any
  // other shortage fails as with kFail.
  kFallBack,
  // Wait for other children to end. A request that could never fit fails at once.
  kWait,
  // Fail with NO_CAPACITY, whose message says what was needed and what was free.
  kFail,
};

// What one child needs. Its share is reserved until it ends, against this user's other children in
// every host process on the machine. Nothing stops a child from using more than its share.
struct Resources {
  // How many GPUs the child sees, if it runs on CUDA. It gets the least loaded ones.
  int gpus = 1;
  // The bytes of memory that the child needs on each GPU.
  uint64_t gpu_memory = 0;
  // Whether the child must have its GPUs to itself.
  bool exclusive_gpus = false;

  // How many threads the child runs, overriding OMP_NUM_THREADS. With 0 it inherits that variable
  // or, if that is unset, gets an equal share of the CPUs with its siblings.
  int cpus = 0;
  // How many children, this one included, the host means to run at once.
  int siblings = 1;
  // Pins the child to one CPU for each of its threads. No other pinned child gets those CPUs.
  bool pin = false;

  // Whether the child needs an X display. If none is usable, it gets a private Xvfb.
  bool display = false;
  // Which GPU drives which screen, such as {":0.1", "3"}. A GPU is named as in the host's
  // CUDA_VISIBLE_DEVICES, or by the start of its UUID.
  std::map<std::string, std::string> gpu_of_screen;

  WhenFull when_full = WhenFull::kFallBack;
  // The longest wait under WhenFull::kWait. The wait does not count towards the start timeout.
  absl::Duration wait_timeout = absl::Hours(1);

  // Unlike the other fields, this is enforced: the child's process tree is killed, with
  // OUT_OF_MEMORY, once it holds more bytes than this. File pages do not count. 0 means no limit.
  uint64_t memory_limit = 0;

  // Runs the child under SCHED_BATCH, so that it preempts no thread when it wakes. A pool's first
  // service then cannot hold up the host as it sends the other steps. Unset means false, because
  // on a machine with no idle CPU, each step would wait for the end of another thread's time slice.
  std::optional<bool> batch;

  bool operator==(const Resources&) const = default;
};

}  // namespace spotter
