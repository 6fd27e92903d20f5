#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace spotter::loop_tool {

// Three arrays of this many floats take 768 MiB.
inline constexpr int64_t kMaxElements = int64_t{1} << 26;

// What a benchmark's URI asks for.
struct Problem {
  int64_t elements = 0;
  bool cuda = false;

  bool operator==(const Problem&) const = default;
};

// `on_cuda` chooses the device if the URI names none.
absl::StatusOr<Problem> ParseProblem(std::string_view uri, bool on_cuda = false);

}  // namespace spotter::loop_tool
