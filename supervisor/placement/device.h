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
  // It may load the driver at any time, and may die if that finds no GPU.
  kUnknown,
  // It loads the driver only for work that needs it.
  kOnDemand,
  // It never does, so there is nothing to probe or to warn of.
  kNever,
};

}  // namespace spotter
