#pragma once

#include <map>
#include <mutex>
#include <string>

#include "absl/strings/str_join.h"
#include "proto/host.pb.h"
#include "supervisor/guest/sync.h"

namespace spotter::internal {

// Holds a gate for each shared device, so that an environment can have the device to itself while
// it takes a timing. Thread-safe.
class DeviceTurns {
 public:
  Gate& GateOf(const Placement& placement) {
    // Sets of several GPUs may overlap, so they all count as one device.
    const std::string device = placement.device() != Placement::CUDA
                                   ? absl::StrJoin(placement.pinned_cpus(), ",")
                               : placement.gpus_size() == 1 ? placement.gpus(0)
                                                            : "GPUs";
    const std::scoped_lock lock(mutex_);
    return gates_[device];
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Gate> gates_;
};

}  // namespace spotter::internal
