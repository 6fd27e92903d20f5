// Compiles a schedule for CUDA. Pure.

#pragma once

#include <string>
#include <vector>

#include "service/loop_tool/schedule.h"

namespace spotter::loop_tool {

inline constexpr char kKernelName[] = "add";

// The kernel add(a, b, c, count). Each GPU thread runs one iteration of every threaded loop.
struct Kernel {
  std::string ptx;
  unsigned blocks;
  unsigned threads_per_block;
};

Kernel GenerateKernel(const std::vector<Level>& levels);

}  // namespace spotter::loop_tool
