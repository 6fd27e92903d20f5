// Works out why a process ended. Pure functions.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "supervisor/error/service_error.h"

namespace spotter::internal {

struct ExitEvidence {
  std::string_view name;
  // Ends the summary: "during Step".
  std::string_view when;
  std::optional<int> exit_code;
  int signal = 0;
  std::string_view stderr_tail;

  // Of the thread that got `signal`. Empty if it is not known.
  std::string_view native_stack;
  bool stack_overflow = false;
  // The type that Python gave to sys.excepthook, or "" if it gave none. Unset if nobody watched.
  std::optional<std::string> python_exception;
  // The kernel has killed some process for lack of memory since this one started.
  bool oom_counter_rose = false;
  // Another process sent `signal`, though it is one that a fault would raise.
  bool signal_came_from_outside = false;
};

// Fills in the cause, summary, hint, ending and stack.
ServiceError DiagnoseExit(ServiceError::Phase phase, const ExitEvidence& evidence);

// For a tree that we killed when it held `used` bytes.
ServiceError DiagnoseMemoryLimit(ServiceError::Phase phase, std::string_view name,
                                 std::string_view when, uint64_t used, uint64_t limit);

}  // namespace spotter::internal
