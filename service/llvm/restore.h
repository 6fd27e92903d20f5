// Restores what a module loses when it is copied by writing and reading its bitcode.

#pragma once

#include "service/llvm/api.h"

namespace spotter::llvm {

// Puts each value's uses in their original order, which affects passes and which neither cloning
// nor bitcode keeps. Returns false if the modules' instruction or operand counts differ.
bool RestoreUseOrder(ModuleRef original, ModuleRef copy);

// Restores the attributes that passes inferred for intrinsics, which the bitcode reader resets.
void RestoreIntrinsicAttributes(ModuleRef original, ModuleRef copy, Context context_of_copy);

}  // namespace spotter::llvm
