// Makes untrusted bytes from users and child processes safe to store and to print.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace spotter::internal {

// Replaces each byte that is not part of a UTF-8 character with U+FFFD.
std::string ValidUtf8(std::string_view bytes);

// Returns one line that is safe on a terminal: control characters other than tab are escaped.
std::string Printable(std::string_view bytes);

// At most about `limit` bytes of valid UTF-8, with "…" in place of the rest.
std::string Abbreviate(std::string_view bytes, size_t limit);

// Like Abbreviate(), but the "…" replaces the middle, since a message often ends with its reason.
std::string AbbreviateMiddle(std::string_view bytes, size_t limit);

// A command line for a person to paste into a shell. It is printable, whatever the words hold.
std::string ShellJoin(const std::vector<std::string>& words);

}  // namespace spotter::internal
