// Converts between the protocol's messages and Python's values. Every function needs the GIL, and
// throws nanobind's exceptions.

#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <vector>

#include <google/protobuf/message.h>

#include "proto/spaces.h"

namespace spotter::python {

namespace nb = ::nanobind;

// Bytes that are not UTF-8 survive a round trip, as they do in Python's paths.
nb::object ToText(std::string_view bytes);
// Takes str, bytes or os.PathLike.
std::string FromText(nb::handle text);

std::vector<std::string> ReadWords(const nb::iterable& words);

nb::bytes ToBytes(std::string_view bytes);

// Returns a dict keyed by field name, with enums as their names. Unset messages and unset members
// of oneofs are left out. The SpaceDetails of a Space come last, under the key "details".
nb::dict ToDict(const google::protobuf::Message& message);
// Reverses ToDict(), for messages that have no enum.
void FillFromDict(nb::handle dict, google::protobuf::Message& message);

template <typename Message>
Message FromDict(nb::handle dict) {
  Message message;
  FillFromDict(dict, message);
  return message;
}

// Empties `error`, and returns its exception with the traceback attached. Use this in place of
// value(), which before Python 3.12 may be only the exception's arguments.
nb::object TakeException(nb::python_error& error);

}  // namespace spotter::python
