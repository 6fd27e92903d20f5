// Tells one failure of a stock compiler from another, by what the compiler prints. Pure.

#pragma once

#include <string>
#include <string_view>

namespace spotter::tasks {

// This variable names the job file of spotter-interesting. The file's fields, separated by nulls,
// are the wanted signature, the time limit, the path at which to keep the smallest interesting
// candidate, the candidate's usual name, and then the command, which gets the candidate last.
inline constexpr char kJobVariable[] = "SPOTTER_REDUCE_JOB";

inline constexpr char kHangSignature[] = "hang";

// Returns the message of a fatal error, a failed assertion or an internal compiler error, with
// "N" for each number that changes with the program. Returns "" if `output` has none.
std::string FatalMessage(std::string_view output);

// Returns text that is equal for two runs of one compiler that crash at the same place. Returns ""
// if the compiler succeeded, or only refused its input.
std::string CrashSignature(int signal, std::string_view output);

}  // namespace spotter::tasks
