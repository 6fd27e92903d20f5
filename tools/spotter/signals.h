// The command's own handling of signals.

#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/guest/cancellation.h"

namespace spotter::cli {

// Makes SIGINT cancel the returned object. Call it once.
absl::StatusOr<std::shared_ptr<Cancellation>> CancelOnInterrupt();

// Makes `signal` cancel that object too, unless the command was started with `signal` ignored.
void AlsoCancelOn(int signal);

// Returns the signals that were ignored when CancelOnInterrupt() was called, as under nohup.
const std::vector<int>& InheritedIgnoredSignals();

// Returns whether a signal has ever cancelled the command.
bool WasInterrupted();

// Forwards later signals to `pid`, or ignores them if `pid` is 0. Signals from the terminal are not
// forwarded: the child shares our process group, and has had them already.
void ForwardSignals(pid_t pid);

// Ends this process as `signal` ended a child, without a core file of our own.
[[noreturn]] void DieBy(int signal);

}  // namespace spotter::cli
