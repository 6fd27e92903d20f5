// What Spotter can know of a failure, apart from the program's own output. Plain data.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "supervisor/report/capture/contract.h"

namespace spotter::internal {

// The soft resource limits of the process that failed. A limit that was not set is empty.
struct ResourceLimits {
  std::optional<uint64_t> address_space;
  std::optional<uint64_t> data;
  std::optional<uint64_t> stack;
  std::optional<uint64_t> cpu_seconds;
  std::optional<uint64_t> file_size;
  std::optional<uint64_t> processes;
};

// What the capture library saw of a fatal signal.
struct Fault {
  capture::Origin origin = capture::kOwnFault;
  // The si_code if the kernel raised the signal, and otherwise 0.
  int code = 0;
  uint64_t address = 0;
  // The first four bytes of the instruction, as a little-endian number, or 0.
  uint32_t instruction = 0;
  // The process had used all of its descriptors.
  bool out_of_descriptors = false;

  // The mapping at `address`. Its permissions, such as "r-xp", are empty if there is none.
  std::string permissions;
  std::string file;
  capture::FileState file_state = capture::kUnremarkable;
};

// The instruction sets of this machine's CPU that programs most often take for granted.
struct CpuFeatures {
  bool avx2 = true;
  bool avx512 = true;
};

}  // namespace spotter::internal
