// Works out why a process ended. Pure functions.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "supervisor/error/evidence.h"
#include "supervisor/error/service_error.h"

namespace spotter::internal {

struct ExitEvidence {
  std::string_view name;
  // The phrase that ends the summary, such as "during Step".
  std::string_view when;
  std::optional<int> exit_code;
  int signal = 0;
  std::string_view stderr_tail;

  // The stack of the thread that received `signal`. Empty if it is not known.
  std::string_view native_stack;
  Fault fault;
  ResourceLimits limits;
  CpuFeatures cpu;
  // The exception type passed to sys.excepthook, or "" for none. Unset if Python was not monitored.
  std::optional<std::string> python_exception;
  // The kernel has killed some process for lack of memory since this one started.
  bool oom_counter_rose = false;
};

// Fills in the cause, summary, hint, ending and stack.
ServiceError DiagnoseExit(ServiceError::Phase phase, const ExitEvidence& evidence);

// Explains a process tree that the keeper killed for holding `used` bytes, over its `limit`.
ServiceError DiagnoseMemoryLimit(ServiceError::Phase phase, std::string_view name,
                                 std::string_view when, uint64_t used, uint64_t limit);

}  // namespace spotter::internal
