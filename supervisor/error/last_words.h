// What programs print as they die, and what each message means. To teach Spotter another, add a
// row in last_words.cc.

#pragma once

#include <span>

#include "supervisor/error/service_error.h"

namespace spotter::internal {

// An ending is an exit code, a signal negated, or one of these.
inline constexpr int kAnyFailure = 1000;
inline constexpr int kAbortOrOne = 1001;

// A message explains a death only if the process then ended as that message's printer ends, and
// either said nothing more or left the proof.
struct LastWords {
  ServiceError::Cause cause;
  int ending;
  // An RE2 pattern for the message.
  const char* pattern;
  // Follows the program's name. Here and in the hint, \1 and \2 stand for the pattern's groups.
  const char* what;
  const char* hint;
  // An RE2 pattern for the frame that prints the message and ends the process.
  const char* proof = nullptr;
  bool is_traceback = false;
};

// The first that applies wins.
std::span<const LastWords> KnownLastWords();

}  // namespace spotter::internal
