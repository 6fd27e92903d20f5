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

// Makes `signal` do the same, unless the command was started with it ignored.
void AlsoCancelOn(int signal);

// Those that were ignored when CancelOnInterrupt() was called, as under nohup.
const std::vector<int>& InheritedIgnoredSignals();

// Whether a signal has ever cancelled it.
bool WasInterrupted();

// From now on passes to `pid` the signals that are sent to us, or with 0 ignores them. Those from
// the terminal are not passed on: it shares our process group, and has had them already.
void ForwardSignals(pid_t pid);

// Ends this process as `signal` ended a child, without a core file of our own.
[[noreturn]] void DieBy(int signal);

}  // namespace spotter::cli
