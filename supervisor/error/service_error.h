// Every error that the library returns is an absl::Status that carries a ServiceError. Programs
// read its fields; people read Render(). Pure functions, safe on any thread.

#pragma once

#include <string>

#include "absl/status/status.h"
#include "proto/service_error.pb.h"

namespace spotter {

// The error that `status` carries. A status from elsewhere gives only a summary, and an OK status
// an empty message.
ServiceError GetServiceError(const absl::Status& status);

// Several lines for a person, ending in a newline. Safe to print: control characters in a child's
// output are escaped.
std::string Render(const ServiceError& error);

}  // namespace spotter
