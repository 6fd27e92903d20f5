// Turns what the probe said into a state, a reason and a remedy. Pure.

#pragma once

#include <optional>
#include <string>

#include "absl/time/time.h"
#include "proto/host.pb.h"
#include "supervisor/process/process.h"

namespace spotter::internal {

struct ProbeEvidence {
  // The probe's lines are in stdout_tail.
  ProcessExit exit;
  // Set if the probe was stopped after this long.
  std::optional<absl::Duration> timed_out_after;
  std::optional<std::string> cuda_visible_devices;
  // A well-known directory that holds libcuda.so.1, whether or not the loader looks there.
  std::string driver_directory;
  // The first line of /proc/driver/nvidia/version.
  std::string kernel_module;
};

struct CudaVerdict {
  CudaReport report;
  // The failure may be transient, so the verdict is not cached.
  bool passing = false;
  // The driver hung or crashed, and would do so to any other program that loads it.
  bool dangerous = false;
  // The driver cannot compile PTX and works otherwise, so a program with prebuilt kernels can run.
  bool only_ptx_fails = false;
};

CudaVerdict JudgeProbe(const ProbeEvidence& evidence);

}  // namespace spotter::internal
