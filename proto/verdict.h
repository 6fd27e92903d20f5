#pragma once

#include <array>
#include <string>
#include <string_view>

namespace spotter {

// The outcome of one check. Plain data.
struct Verdict {
  enum Result { kPass, kFail, kSkip };
  static constexpr std::array<std::string_view, 3> kNames = {"PASS", "FAIL", "SKIP"};

  // The observation "validation" carries a verdict as text, such as "FAIL: its output differs".
  std::string ToText() const { return std::string(kNames[result]) + ": " + detail; }
  // Returns the result that such text starts with. Text of any other form counts as kSkip.
  static Result ResultOf(std::string_view text) {
    return text.starts_with(kNames[kPass])   ? kPass
           : text.starts_with(kNames[kFail]) ? kFail
                                             : kSkip;
  }

  Result result = kPass;
  std::string detail;
};

}  // namespace spotter
