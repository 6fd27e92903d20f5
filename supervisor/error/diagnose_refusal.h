// Explains an error status that a running service returned. Pure.

#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "supervisor/error/evidence.h"
#include "supervisor/error/service_error.h"

namespace spotter::internal {

// Fills in the cause, summary, hint and status, and the stack if the answer holds one.
ServiceError DiagnoseRefusal(ServiceError::Phase phase, std::string_view name,
                             std::string_view method, const absl::Status& answer,
                             const ResourceLimits& limits = {});

// Whether a service that is still healthy has reported that its compiler crashed or hung.
bool IsCompilerFault(const ServiceError& error);

}  // namespace spotter::internal
