#include "supervisor/guest/log.h"

#include <unistd.h>

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "supervisor/error/text.h"
#include "supervisor/guest/fork.h"

namespace spotter {
namespace {

using SharedCallback = std::shared_ptr<const LogCallback>;

// Guarded by HoldOffFork().
SharedCallback& CurrentCallback() {
  static auto* const callback = new SharedCallback;
  return *callback;
}

}  // namespace

void SetLogCallback(LogCallback callback) {
  SharedCallback other = callback ? std::make_shared<LogCallback>(std::move(callback)) : nullptr;
  const auto held = internal::HoldOffFork();
  CurrentCallback().swap(other);
}

void internal::Log(LogLevel level, std::string_view message) {
  auto held = HoldOffFork();
  const SharedCallback callback = CurrentCallback();
  held.unlock();
  if (callback) {
    (*callback)(level, Printable(message));
  } else if (level == LogLevel::kWarning) {
    WriteAll(STDERR_FILENO, absl::StrCat("spotter: ", Printable(message), "\n"));
  }
}

}  // namespace spotter
