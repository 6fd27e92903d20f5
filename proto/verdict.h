#pragma once

#include <algorithm>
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
  // Text of any other form is kSkip.
  static Verdict FromText(std::string_view text) {
    for (const Result result : {kPass, kFail, kSkip}) {
      if (!text.starts_with(kNames[result])) continue;
      return {result,
              std::string(text.substr(std::min(text.find_first_not_of(": ", 4), text.size())))};
    }
    return {kSkip, std::string(text)};
  }

  Result result = kPass;
  std::string detail;
};

}  // namespace spotter
