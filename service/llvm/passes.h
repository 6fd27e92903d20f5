#pragma once

#include <string>
#include <vector>

namespace spotter::llvm {

struct Pass {
  // The action's name, which is the same for every LLVM.
  std::string name;
  // What this LLVM calls it, in a form that means the same alone and among others.
  std::string pipeline;
};

struct PassList {
  std::string name;
  std::vector<Pass> passes;
};

// The action spaces, each with those of its passes that the installed LLVM has. Thread-safe.
const std::vector<PassList>& PassLists();

// The value of `opt -passes` that does what running these one by one does.
std::string JoinPipelines(const std::vector<std::string>& pipelines);

}  // namespace spotter::llvm
