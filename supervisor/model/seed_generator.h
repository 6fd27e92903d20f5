#pragma once

#include <cstdint>
#include <random>

namespace spotter::internal {

// Draws the seeds of episodes that the user gave none. Its whole state is one number, which a
// snapshot can hold. A plain value.
struct SeedGenerator {
  // Returns a seed below 2^31, which every library accepts. The algorithm is SplitMix64.
  uint64_t Draw() {
    uint64_t mixed = state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return (mixed ^ (mixed >> 31)) >> 33;
  }

  uint64_t state = std::random_device()();
};

}  // namespace spotter::internal
