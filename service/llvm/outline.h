#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "service/llvm/api.h"
#include "service/llvm/features.h"

namespace spotter::llvm {

// A record of all that a module's text shows, which tells whether a pass changed the module. LLVM's
// C API does not say, and writing the bitcode to compare it takes longer than most passes do.
//
// LLVM keeps one object for each distinct type, constant and attribute, so an outline needs only
// their addresses. It therefore compares only with an earlier outline of the same module.
//
// An outline leaves out two things that are slow to read and that few passes change by themselves:
// the names of types, and what metadata a load or a store has.
class Outline {
 public:
  // Reads the module again, and returns whether it has changed.
  bool Update(ModuleRef module);

  // Lists the metadata of every load and store. Two lists of one module differ if that has changed.
  static std::vector<uintptr_t> ReadAccessMetadata(ModuleRef module);

  // These methods describe the module as it was last read. Autophase() also needs it unchanged
  // since then, and counts only the functions that have changed since its last call.
  int64_t CountInstructions() const;
  std::vector<int64_t> InstCount() const;
  std::vector<int64_t> Autophase();

 private:
  using Words = std::vector<uintptr_t>;

  struct Body {
    // Whether the bodies differ only in the addresses of their blocks and instructions, as they do
    // after a pass has removed an instruction and then made it again.
    bool IsRemakeOf(const Body& older) const;

    Value function = nullptr;
    // The address of each block and instruction.
    Words definitions;
    Words contents;
    OpcodeCounts counts;
    std::optional<AutophaseVector> autophase;
  };
  class Reader;

  // All that lies outside the functions' bodies.
  Words declarations_;
  std::vector<Body> bodies_;
};

}  // namespace spotter::llvm
