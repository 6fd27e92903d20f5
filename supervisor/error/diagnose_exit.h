// Works out why a process ended. Pure functions.

#pragma once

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
};

// Fills in the cause, summary, hint, ending and stderr.
ServiceError DiagnoseExit(ServiceError::Phase phase, const ExitEvidence& evidence);

// "SIGSEGV".
std::string SignalName(int signal);

}  // namespace spotter::internal
