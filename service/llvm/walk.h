#pragma once

#include "service/llvm/api.h"

namespace spotter::llvm {

// Calls `visit` on each basic block, and returns how many functions there are.
template <typename Visit>
int ForEachBlock(ModuleRef module, const Visit& visit) {
  const Api& api = Llvm();
  int functions = 0;
  for (Value function = api.GetFirstFunction(module); function;
       function = api.GetNextFunction(function)) {
    ++functions;
    for (Block block = api.GetFirstBasicBlock(function); block;
         block = api.GetNextBasicBlock(block))
      visit(block);
  }
  return functions;
}

template <typename Visit>
void ForEachInstruction(Block block, const Visit& visit) {
  const Api& api = Llvm();
  for (Value next = api.GetFirstInstruction(block); next; next = api.GetNextInstruction(next))
    visit(next);
}

}  // namespace spotter::llvm
