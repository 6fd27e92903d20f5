// Gives a module that was read from another's bitcode what that loses.

#pragma once

#include "service/llvm/api.h"

namespace spotter::llvm {

// Passes visit a value's uses in their order, which neither cloning nor bitcode keeps. False if the
// modules have different shapes.
bool RestoreUseOrder(ModuleRef original, ModuleRef copy);

// The reader gives each intrinsic its usual attributes, and drops those that passes have inferred.
void RestoreIntrinsicAttributes(ModuleRef original, ModuleRef copy, Context context_of_copy);

}  // namespace spotter::llvm
