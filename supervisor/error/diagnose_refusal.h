// Explains an error status that a running service returned. Pure.

#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "supervisor/error/service_error.h"

namespace spotter::internal {

// Fills in the cause, summary, hint and status.
ServiceError DiagnoseRefusal(ServiceError::Phase phase, std::string_view name,
                             std::string_view method, const absl::Status& answer);

}  // namespace spotter::internal
