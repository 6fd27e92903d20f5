// Hands the library's errors and log to Python. All need the GIL.

#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "python/native/values.h"

namespace spotter::python {

// A gym_spotter.ServiceError, with its advice in Python's words.
nb::object ToException(const absl::Status& status);

[[noreturn]] void Raise(const absl::Status& status);

inline void Unwrap(const absl::Status& status) {
  if (!status.ok()) Raise(status);
}

template <typename T>
T Unwrap(absl::StatusOr<T> result) {
  Unwrap(result.status());
  return *std::move(result);
}

// The library logs from threads that must not wait for the GIL, so its lines are queued.
void QueueLog();
// Throws if the user has made warnings errors.
void FlushLog();

}  // namespace spotter::python
