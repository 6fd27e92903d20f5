// The session parameters by which `spotter reduce` asks llvm-v0 and gcc-v0 how a person would do
// their work by hand. None changes the session. They are private to one install of Spotter.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace spotter::internal {

// The reply is the compiler and its flags for the session's source, from EncodeWords().
inline constexpr char kCompilerParameter[] = "spotter.compiler";
// The reply is the `opt` that matches the service's LLVM, from EncodeWords().
inline constexpr char kOptParameter[] = "spotter.opt";
// The value is an action's index, its text after "=", or a baseline such as -Oz. The reply is from
// EncodeWords(): that action as an element of `opt -passes`, and then the flags for a run of
// forceattrs that must come before it, if one must.
inline constexpr char kPipelineParameter[] = "spotter.pipeline";

// A reply must be UTF-8, and a path need not be, so each word is escaped.
inline std::string EncodeWords(const std::vector<std::string>& words) {
  return absl::StrJoin(
      words, "\n", [](std::string* out, const std::string& word) { *out += absl::CEscape(word); });
}

inline std::vector<std::string> DecodeWords(std::string_view reply) {
  std::vector<std::string> words;
  for (const std::string_view line : absl::StrSplit(reply, '\n'))
    absl::CUnescape(line, &words.emplace_back());
  return words;
}

}  // namespace spotter::internal
