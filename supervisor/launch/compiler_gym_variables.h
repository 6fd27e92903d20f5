#pragma once

#include "supervisor/process/process_tree.h"

namespace spotter::internal {

// Sets the two variables with which CompilerGym's client tells a service where its files are,
// unless they are set already:
//
//   COMPILER_GYM_SITE_DATA  where its downloads are kept
//   COMPILER_GYM_RUNFILES   the directory that holds the package `compiler_gym`
//
// The second is set only if the command names a file of that package. CompilerGym's Python code
// finds the package by itself when the variable is unset, and a wrong guess would break that.
void AddCompilerGymVariables(Launch& launch);

}  // namespace spotter::internal
