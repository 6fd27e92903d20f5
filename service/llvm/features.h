// CompilerGym's two vectors of features, in its order and with its meanings.

#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "service/llvm/api.h"

namespace spotter::llvm {

inline constexpr int kInstCountSize = 70;
inline constexpr int kAutophaseSize = 56;

struct OpcodeCounts {
  void Add(int opcode) {
    ++instructions;
    if (opcode < std::ssize(by_opcode)) ++by_opcode[opcode];
  }
  void Add(const OpcodeCounts& other);
  int64_t Of(std::initializer_list<Opcode> opcodes) const;
  bool operator==(const OpcodeCounts&) const = default;

  int64_t instructions = 0;
  int64_t blocks = 0;
  std::array<int32_t, kFreeze + 1> by_opcode{};
};

// Lists instructions, blocks and functions, and then the uses of each opcode of LLVM 10.
std::vector<int64_t> ToInstCount(const OpcodeCounts& counts, int64_t functions);

// From Huang et al., "AutoPhase: Compiler Phase-Ordering for HLS with Deep Reinforcement Learning".
// A module's vector is the sum of its functions'. `counts` are those of `function`.
using AutophaseVector = std::array<int64_t, kAutophaseSize>;
AutophaseVector CountAutophase(Value function, const OpcodeCounts& counts);

}  // namespace spotter::llvm
