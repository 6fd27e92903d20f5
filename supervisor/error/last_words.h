// What programs print as they die, and what each message means. To teach Spotter another, add a
// row in last_words.cc.

#pragma once

#include <span>

#include "supervisor/error/service_error.h"

namespace spotter::internal {

// An ending is an exit code, a negated signal number, or one of these wildcards.
inline constexpr int kAnyFailure = 1000;
inline constexpr int kAbortOrOne = 1001;

// A known fatal message. It explains an exit only if the process ended as `ending` says, and either
// the message was its last output or its stack has a frame that matches `proof`.
struct LastWords {
  ServiceError::Cause cause;
  int ending;
  // An RE2 pattern for the message.
  const char* pattern;
  // The summary's text after the program's name. Here and in the hint, \1 and \2 are regex groups.
  const char* what;
  const char* hint;
  // An RE2 pattern for the frame that prints the message and ends the process.
  const char* proof = nullptr;
  bool is_traceback = false;
};

// Returns the known messages in order of priority: the first that matches is used.
std::span<const LastWords> KnownLastWords();

}  // namespace spotter::internal
