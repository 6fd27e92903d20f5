#pragma once

#include "service/llvm/api.h"

namespace spotter::llvm {

template <typename Visit>
void ForEachFunction(ModuleRef module, const Visit& visit) {
  const Api& api = Llvm();
  for (Value next = api.GetFirstFunction(module); next; next = api.GetNextFunction(next))
    visit(next);
}

template <typename Predicate>
bool AnyFunction(ModuleRef module, const Predicate& holds) {
  bool found = false;
  ForEachFunction(module, [&](Value function) { found = found || holds(function); });
  return found;
}

template <typename Visit>
void ForEachBlock(Value function, const Visit& visit) {
  const Api& api = Llvm();
  for (Block next = api.GetFirstBasicBlock(function); next; next = api.GetNextBasicBlock(next))
    visit(next);
}

template <typename Visit>
void ForEachInstruction(Block block, const Visit& visit) {
  const Api& api = Llvm();
  for (Value next = api.GetFirstInstruction(block); next; next = api.GetNextInstruction(next))
    visit(next);
}

// LLVM 23 has two opcodes for branches, where earlier versions and all features have one.
inline int OpcodeOf(const Api& api, Value instruction) {
  const int opcode = api.GetInstructionOpcode(instruction);
  return opcode == kUncondBr || opcode == kCondBr ? kBr : opcode;
}

}  // namespace spotter::llvm
