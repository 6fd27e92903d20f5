// The machine that the fake driver and the fake NVML describe. Variables shape it:
//
//   FAKE_GPUS           how many GPUs there are; 1 by default
//   FAKE_GPU_MODES      their compute modes, such as "0,3,2"
//   FAKE_GPU_USED       the MiB that other programs use on each. Any that is not 0 has a process
//   FAKE_MIG            if set, each GPU is in MIG mode, and has one instance
//   FAKE_MPS            if set, an MPS server runs on each GPU. The other programs are its clients
//
// GPU 0 is GPU-f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff, GPU 1 is GPU-f1f1f2f3-..., and so on. Their
// MIG instances are MIG-a0f1f2f3-..., MIG-a1f1f2f3-..., and so on.

#pragma once

#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <string>

namespace spotter::test {

// The driver keeps this much for itself, as on a T4. nvml.h counts it as part of the total and as
// used, while the driver's own total leaves it out.
inline constexpr uint64_t kFakeReservedBytes = uint64_t{265} << 20;

// One of the numbers in a variable.
inline int FakeSetting(const char* variable, int position, int otherwise = 0) {
  std::istringstream list(getenv(variable) ? getenv(variable) : "");
  std::string item;
  for (int i = 0; i <= position; ++i) {
    if (!std::getline(list, item, ',')) return otherwise;
  }
  return std::stoi(item);
}

inline int CountFakeGpus() { return FakeSetting("FAKE_GPUS", 0, 1); }
inline bool HasFakeMig() { return getenv("FAKE_MIG"); }
inline bool HasFakeMps() { return getenv("FAKE_MPS"); }

// The memory that programs can use on a GPU, or on a MIG instance.
inline uint64_t FakeUsableBytes() { return uint64_t{HasFakeMig() ? 4U : 16U} << 30; }
inline uint64_t FakeBytesOfOthers(int gpu) {
  return static_cast<uint64_t>(FakeSetting("FAKE_GPU_USED", gpu)) << 20;
}

// The UUIDs have no "GPU-" or "MIG-".
inline std::string FakeUuid(int gpu) {
  return "f" + std::to_string(gpu) + "f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff";
}
inline std::string FakeInstanceUuid(int gpu) { return "a" + FakeUuid(gpu).substr(1); }

}  // namespace spotter::test
