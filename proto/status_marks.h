// Phrases in an error's message by which a service tells Spotter more than a status code can. Other
// clients see them as plain text. docs/protocol.md lists them.

#pragma once

#include <string_view>

namespace spotter {

// A message that starts with this says that the process can no longer be trusted.
inline constexpr std::string_view kReplaceServiceMark = "replace this service: ";

// A message that starts with this says that a compiler, which the service ran, crashed or hung.
inline constexpr std::string_view kCompilerFaultMark = "compiler fault: ";

// In an INVALID_ARGUMENT message, the text after this is the error's hint.
inline constexpr std::string_view kHintMark = "\nTo fix that: ";

}  // namespace spotter
