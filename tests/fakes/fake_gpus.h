// The GPUs of the fake machine, for its driver and its NVML. Each has 16 GiB.
//
//   FAKE_GPUS           how many there are; 1 by default
//   FAKE_GPU_MODES      their compute modes, such as "0,3,2"
//   FAKE_GPU_USED       the MiB that other programs use on each. Any that is not 0 has a process
//
// GPU 0 is GPU-f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff, GPU 1 is GPU-f1f1f2f3-..., and so on.

#pragma once

#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <string>

namespace spotter::test {

inline constexpr uint64_t kFakeGpuBytes = uint64_t{16} << 30;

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

// Without "GPU-".
inline std::string FakeUuid(int gpu) {
  return "f" + std::to_string(gpu) + "f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff";
}

}  // namespace spotter::test
