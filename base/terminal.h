// Says which characters must not reach a terminal.

#pragma once

#include <string_view>

namespace spotter {

// Returns the length of the UTF-8 character that starts `text` if a terminal would obey that
// character instead of showing it, and otherwise 0. Tabs and line feeds are among them.
constexpr size_t ControlLength(std::string_view text) {
  const auto starts_between = [&](std::string_view first, std::string_view last) {
    const std::string_view start = text.substr(0, first.size());
    return start.size() == first.size() && first <= start && start <= last;
  };
  if (starts_between({"\0", 1}, "\x1f") || text.starts_with('\x7f')) return 1;
  // U+0080 to U+009F. U+009B starts an escape sequence.
  if (starts_between("\xc2\x80", "\xc2\x9f")) return 2;
  // U+202A to U+202E and U+2066 to U+2069 change the direction of the text that follows.
  // NOLINTBEGIN(misc-misleading-bidirectional)
  const bool reorders = starts_between("\xe2\x80\xaa", "\xe2\x80\xae") ||
                        starts_between("\xe2\x81\xa6", "\xe2\x81\xa9");
  // NOLINTEND(misc-misleading-bidirectional)
  return reorders ? 3 : 0;
}

}  // namespace spotter
