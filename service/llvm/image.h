// Saves and restores what a module loses when it is copied by writing and reading its bitcode.

#pragma once

#include "service/llvm/api.h"
#include "service/llvm/state.pb.h"

namespace spotter::llvm {

// Fills in all of `image` but its bitcode.
void SaveWhatBitcodeLoses(ModuleRef module, ModuleImage& image);

// `module` was just parsed from the image's bitcode. Returns false if it has other operands than
// the original had.
bool RestoreWhatBitcodeLoses(const ModuleImage& image, ModuleRef module, Context context);

}  // namespace spotter::llvm
