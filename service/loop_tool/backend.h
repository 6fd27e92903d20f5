#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "service/loop_tool/arrays.h"
#include "service/loop_tool/schedule.h"

namespace spotter::loop_tool {

struct Timing {
  int64_t additions = 0;
  // Measured by the device. On a GPU, this leaves out the wait for other programs.
  double seconds = 0;
};

// Runs schedules on one device. Not thread-safe, but calls may come from any thread.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual absl::Status Compile(const std::vector<Level>& levels) = 0;

  // Runs the compiled loops `times` times over the first `count` elements, and waits for them. It
  // may stop early once `limit` has passed.
  virtual absl::StatusOr<Timing> Run(int64_t count, int times, std::chrono::nanoseconds limit) = 0;

  // Copy the first `count` outputs between the Arrays and the device, if it has its own memory.
  virtual absl::Status UploadOutput(int64_t /*count*/) { return absl::OkStatus(); }
  virtual absl::Status DownloadOutput(int64_t /*count*/) { return absl::OkStatus(); }
};

// `arrays` must outlive the back end.
std::unique_ptr<Backend> NewCpuBackend(Arrays& arrays);
absl::StatusOr<std::unique_ptr<Backend>> NewCudaBackend(Arrays& arrays);

// Launches a kernel that reads from a null pointer, and returns the driver's error. CUDA is then
// unusable in this process.
absl::Status MakeIllegalCudaAccess();

}  // namespace spotter::loop_tool
