#pragma once

#include <string>
#include <vector>

namespace spotter::llvm {

struct Pass {
  // The action's name, which is the same for every LLVM.
  std::string name;
  // The installed LLVM's spelling of the pass, in a form that works alone and within a list.
  std::string pipeline;
};

struct PassList {
  std::string name;
  std::vector<Pass> passes;
};

// The action spaces, each with those of its passes that the installed LLVM has. Thread-safe.
const std::vector<PassList>& PassLists();

// Returns a value for `opt -passes` that has the same effect as running `pipelines` one by one.
std::string JoinPipelines(const std::vector<std::string>& pipelines);

}  // namespace spotter::llvm
