// Turns statuses and exceptions into the C API's errors. Thread-safe.

#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "c_api/c.h"
#include "supervisor/error/errors.h"

namespace spotter::c_api {

// Runs the body of a C function. Returns null for OK, and otherwise an error that the caller owns.
spotter_error* Guard(absl::FunctionRef<absl::Status()> body) noexcept;

// USAGE if `pointer` is null. `name` is the argument's name in c.h.
template <typename T>
absl::Status Require(const T* pointer, const char* name) {
  return pointer ? absl::OkStatus()
                 : internal::UsageError(absl::StrCat("the argument `", name, "` is NULL"));
}

}  // namespace spotter::c_api
