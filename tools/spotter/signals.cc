#include "tools/spotter/signals.h"

#include <atomic>
#include <csignal>

#include "base/status_macros.h"

namespace spotter::cli {
namespace {

std::atomic<bool> interrupted = false;
// Never destroyed, since the signal can come at any time.
std::shared_ptr<Cancellation>* target = nullptr;

}  // namespace

absl::StatusOr<std::shared_ptr<Cancellation>> CancelOnInterrupt() {
  ASSIGN_OR_RETURN(std::shared_ptr<Cancellation> cancellation, Cancellation::Create());
  target = new std::shared_ptr<Cancellation>(cancellation);
  struct sigaction action = {};
  action.sa_handler = [](int) {
    interrupted = true;
    (*target)->Cancel();
  };
  sigaction(SIGINT, &action, nullptr);
  return cancellation;
}

bool WasInterrupted() { return interrupted; }

}  // namespace spotter::cli
