// The library logs through a callback, so that it never initialises a logger in its host.

#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace spotter {

enum class LogLevel { kInfo, kWarning };

// Gets one line with no newline and no control characters. It may run on any thread that calls
// the library or on the event thread, which has stacks of 1 MiB, and on several at once. It must
// not call the library itself.
using LogCallback = std::function<void(LogLevel level, std::string_view line)>;

// Thread-safe. An empty callback restores the default, which prints warnings to stderr.
void SetLogCallback(LogCallback callback);

namespace internal {

struct LogLine {
  LogLevel level;
  std::string text;
  // The line says that a service got the CPU for want of a GPU, or Xvfb for want of a display.
  bool is_fallback;
};

// SetLogCallback(), for a host that needs every field.
using LogSink = std::function<void(LogLine line)>;
void SetLogSink(LogSink sink);

void Log(LogLevel level, std::string_view message, bool is_fallback = false);
// Gives only this process's first warning of each `kind`.
void WarnOnce(const std::string& kind, std::string_view message, bool is_fallback = false);
// Warns of an error that nobody can be given, such as a destructor's. Does nothing for OK.
void LogFailure(const absl::Status& status);

}  // namespace internal

}  // namespace spotter
