// The library logs through a callback, so that it never initialises a logger in its host.

#pragma once

#include <functional>
#include <string_view>

namespace spotter {

enum class LogLevel { kInfo, kWarning };

// Gets one line with no newline and no control characters. It may run on any thread that calls
// the library or on the event thread, which has stacks of 1 MiB, and on several at once. It must
// not call the library itself.
using LogCallback = std::function<void(LogLevel level, std::string_view line)>;

// Thread-safe. An empty callback restores the default, which prints warnings to stderr.
void SetLogCallback(LogCallback callback);

namespace internal {
void Log(LogLevel level, std::string_view message);
}  // namespace internal

}  // namespace spotter
