// Compiles a schedule for CUDA. Pure.

#pragma once

#include <string>
#include <vector>

#include "service/loop_tool/schedule.h"

namespace spotter::loop_tool {

inline constexpr char kKernelName[] = "add";

// add(a, b, c, count), with one GPU thread for each combination of the threaded loops' trips.
struct Kernel {
  std::string ptx;
  unsigned blocks;
  unsigned threads_per_block;
};

Kernel GenerateKernel(const std::vector<Level>& levels);

}  // namespace spotter::loop_tool
