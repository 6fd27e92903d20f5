// The table of pure functions that lead from evidence to a cause and a hint. To teach Spotter
// another diagnosis, add a function and its row in diagnoses.cc.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "supervisor/error/evidence.h"
#include "supervisor/error/service_error.h"

namespace spotter::internal {

struct Finding {
  ServiceError::Cause cause;
  // The summary's text after the program's name, such as "crashed (SIGSEGV)".
  std::string what;
  std::string hint;
};

struct Evidence {
  // An exit code, or a negated signal number.
  int ending = 0;
  // The end of stderr, without the stacks that crash handlers print. For a service that answered
  // with an error, this is the error's message.
  std::string_view output;
  // The finding from a known fatal message in the output, if any. See last_words.h.
  std::optional<Finding> fatal_message;
  std::string_view stack;

  Fault fault;
  ResourceLimits limits;
  CpuFeatures cpu;
  // The kernel has killed some process for lack of memory since this one started.
  bool oom_counter_rose = false;
  // The process had not yet answered as a service.
  bool was_starting = false;
};

// Explains the end of a process.
Finding Diagnose(const Evidence& evidence);

// Explains `evidence.fatal_message` if it points away from the service's own code: to a shortage,
// a limit or an installed package. The other fields that count are `output`, `stack` and `limits`.
std::optional<Finding> DiagnoseMessage(const Evidence& evidence);

}  // namespace spotter::internal
