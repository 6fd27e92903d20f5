#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/time/time.h"

namespace spotter {

// What to do with a request that does not fit.
enum class WhenFull {
  // Under Device::kAuto, a child that gets no GPU runs on the CPU, and its placement says why.
  // Anything else is as kFail.
  kFallBack,
  // Until other children end. A request that could never fit fails at once.
  kWait,
  // NO_CAPACITY, with the numbers.
  kFail,
};

// What one child needs. What it is given is held against this user's other children, in any host
// process on the machine, until it ends. Nothing stops a child from using more.
struct Resources {
  // How many GPUs it sees, if it runs on CUDA. It gets the least loaded.
  int gpus = 1;
  // The bytes that it needs on each.
  uint64_t gpu_memory = 0;
  // It shares its GPUs with nobody.
  bool exclusive_gpus = false;

  // How many threads it runs, whatever OMP_NUM_THREADS it would inherit. With 0 it keeps that
  // value, or else gets an equal part of the CPUs with its siblings.
  int cpus = 0;
  // How many children, this one included, the host means to run at once.
  int siblings = 1;
  // Confines it to that many CPUs, which no other pinned child gets.
  bool pin = false;

  // It needs an X display. If none is usable it gets a private Xvfb.
  bool display = false;
  // Which GPU drives which screen, such as {":0.1", "3"}. A GPU is named as in the host's
  // CUDA_VISIBLE_DEVICES, or by the start of its UUID.
  std::map<std::string, std::string> gpu_of_screen;

  WhenFull when_full = WhenFull::kFallBack;
  // For kWait. It is no part of the start timeout.
  absl::Duration wait_timeout = absl::Hours(1);

  // Unlike the rest this is enforced: its whole tree is killed, with OUT_OF_MEMORY, once that holds
  // more bytes than this. Pages of files do not count. 0 means no limit.
  uint64_t memory_limit = 0;

  // It runs under SCHED_BATCH, and so takes no CPU from a running thread when it is woken.
  // Otherwise the first of a pool to be sent its step can keep the host from sending the rest.
  // Unset means yes in a pool of several. Set it to false if the host keeps every CPU busy.
  std::optional<bool> batch;

  bool operator==(const Resources&) const = default;
};

}  // namespace spotter
