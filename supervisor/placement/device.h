#pragma once

namespace spotter {

enum class Device {
  // CUDA if it works. Otherwise the CPU, with one warning and the reason in the placement.
  kAuto,
  // The service sees no GPU, and the driver is not probed.
  kCpu,
  // CUDA, or the error CUDA_UNAVAILABLE.
  kCuda,
};

// What a program does about CUDA.
enum class GpuUse {
  // The program may load the driver at any time, and may die if the driver finds no GPU.
  kUnknown,
  // The program loads the driver only for work that needs it.
  kOnDemand,
  // The program never loads the driver, so there is no probe and no warning of a fallback.
  kNever,
};

}  // namespace spotter
