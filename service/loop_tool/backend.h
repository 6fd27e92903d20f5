#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "service/loop_tool/arrays.h"
#include "service/loop_tool/schedule.h"

namespace spotter::loop_tool {

// Runs schedules on one device. Not thread-safe, but calls may come from any thread.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual absl::Status Compile(const std::vector<Level>& levels) = 0;

  // Runs the compiled loops `times` times over the first `count` elements, and waits for them. It
  // may stop early once `limit` has passed. Returns the number of additions that it made.
  virtual absl::StatusOr<int64_t> Run(int64_t count, int times, std::chrono::nanoseconds limit) = 0;

  // Copy the first `count` outputs between the Arrays and the device, if it has its own memory.
  virtual absl::Status UploadOutput(int64_t /*count*/) { return absl::OkStatus(); }
  virtual absl::Status DownloadOutput(int64_t /*count*/) { return absl::OkStatus(); }
};

// `arrays` must outlive the back end.
std::unique_ptr<Backend> NewCpuBackend(Arrays& arrays);
absl::StatusOr<std::unique_ptr<Backend>> NewCudaBackend(Arrays& arrays);

}  // namespace spotter::loop_tool
