// What a compiler needs to know of a benchmark: its flags, its language and its headers. Pure.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace spotter::compiler {

// Each flag is one word.
struct CompilerFlags {
  std::vector<std::string> compile;
  std::vector<std::string> link;
  // The directories to search for headers, and the files that -include names.
  std::vector<std::string> include_directories;
  std::vector<std::string> forced_includes;
  // The value of -x, or empty.
  std::string language;
};

// Allows only known flags, since others can load or run programs, or write files anywhere. Flags
// that only steer a build's output, its messages or its debug information are dropped. The
// INVALID_ARGUMENT error names the first flag that is refused.
absl::StatusOr<CompilerFlags> CheckFlags(const std::vector<std::string>& words);

// Bitcode for Apple's targets starts with a wrapper, which has a mark of its own.
inline bool IsBitcode(std::string_view bytes) {
  return bytes.starts_with("BC\xc0\xde") || bytes.starts_with("\xde\xc0\x17\x0b");
}

enum class Language { kC, kCpp, kIr, kAssembly };
Language LanguageOf(const std::string& path, std::string_view text, const CompilerFlags& flags);

// Returns the files that a Makefile rule depends on, as a compiler's -M options write it.
std::vector<std::string> ParseDependencies(std::string_view rule);

}  // namespace spotter::compiler
