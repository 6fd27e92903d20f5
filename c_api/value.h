// Converts between the protocol's events and what a C program reads and writes. Pure functions.

#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "c_api/c.h"
#include "proto/spaces.h"

namespace spotter::c_api {

// Unpacks opaque data into text, and arrays of texts into lists, at every depth. The functions
// that read a value then need no memory of their own, and so cannot fail.
void MakeReadable(Event& event);

// The handle that stands for `event`, and borrows it. Null if the event holds no value.
const spotter_value* HandleOf(const Event& event);

// The action that has the type and the shape of `space`. USAGE if the numbers do not fit those.
absl::StatusOr<Event> NumbersToAction(std::span<const double> numbers,
                                      const compiler_gym::Space& space);

}  // namespace spotter::c_api
