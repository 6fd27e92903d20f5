#include "tasks/tune/time_limit.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace spotter::tasks {

absl::Status RunWithin(absl::Duration limit, Cancellation& cancellation, Ending& ending,
                       absl::FunctionRef<absl::Status()> work) {
  bool timed_out = false;
  std::jthread timer([&](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(
        lock, stop, absl::ToChronoMilliseconds(std::min(limit, absl::Hours(24 * 365))),
        [] { return false; });
    timed_out = !stop.stop_requested() && !cancellation.cancelled();
    if (timed_out) cancellation.Cancel();
  });
  absl::Status status = work();
  timer = {};
  ending = timed_out                  ? Ending::kOutOfTime
           : cancellation.cancelled() ? Ending::kInterrupted
                                      : Ending::kInTime;
  cancellation.Reset();
  return status;
}

}  // namespace spotter::tasks
