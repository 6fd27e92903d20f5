// Hands the library's errors and log to Python. Every function needs the GIL.

#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "python/native/values.h"

namespace spotter::python {

// Returns a gym_spotter.ServiceError, whose hint spells options as Python does.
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
// Passes the queued lines to Python. Throws if the user has turned warnings into errors.
void FlushLog();

}  // namespace spotter::python
