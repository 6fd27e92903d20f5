// Converts between the protocol's events and Python's values. Every function needs the GIL, and
// throws nanobind's exceptions.

#pragma once

#include "proto/spaces.h"
#include "python/native/values.h"

namespace spotter::python {

// Takes None, a number, str or bytes, a numeric numpy array or scalar, and any tuple, list or dict
// of these. Throws TypeError or ValueError for anything else. Where the protocol lacks the value's
// type, as it does list and int32, the event's type_id names that type, and ToValue() restores it.
Event ToEvent(nb::handle value);
EventMap ToEvents(nb::handle mapping);

// An array takes over the event's memory.
nb::object ToValue(Event event);
nb::dict ToValues(EventMap events);

}  // namespace spotter::python
