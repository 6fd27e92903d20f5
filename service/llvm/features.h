// CompilerGym's two vectors of features, in its order and with its meanings.

#pragma once

#include <cstdint>
#include <vector>

#include "service/llvm/api.h"

namespace spotter::llvm {

inline constexpr int kInstCountSize = 70;
inline constexpr int kAutophaseSize = 56;

// Counts instructions, blocks and functions, and then the uses of each opcode of LLVM 10.
std::vector<int64_t> InstCount(ModuleRef module);

// From Huang et al., "AutoPhase: Compiler Phase-Ordering for HLS with Deep Reinforcement Learning".
std::vector<int64_t> Autophase(ModuleRef module);

}  // namespace spotter::llvm
