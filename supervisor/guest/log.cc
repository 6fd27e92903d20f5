#include "supervisor/guest/log.h"

#include <unistd.h>

#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/text.h"
#include "supervisor/error/service_error.h"
#include "supervisor/guest/fork.h"

namespace spotter {
namespace {

using SharedSink = std::shared_ptr<const internal::LogSink>;

// Guarded by HoldOffFork().
SharedSink& CurrentSink() {
  static auto* const sink = new SharedSink;
  return *sink;
}

}  // namespace

void SetLogCallback(LogCallback callback) {
  if (!callback) return internal::SetLogSink(nullptr);
  internal::SetLogSink([callback = std::move(callback)](const internal::LogLine& line) {
    callback(line.level, line.text);
  });
}

void internal::SetLogSink(LogSink sink) {
  SharedSink other = sink ? std::make_shared<LogSink>(std::move(sink)) : nullptr;
  const auto held = HoldOffFork();
  CurrentSink().swap(other);
}

void internal::Log(LogLevel level, std::string_view message, bool is_fallback) {
  auto held = HoldOffFork();
  const SharedSink sink = CurrentSink();
  held.unlock();
  if (sink) {
    (*sink)({level, Printable(message), is_fallback});
  } else if (level == LogLevel::kWarning) {
    WriteAll(STDERR_FILENO, absl::StrCat("spotter: ", Printable(message), "\n"));
  }
}

void internal::WarnOnce(const std::string& kind, std::string_view message, bool is_fallback) {
  struct Warnings {
    std::mutex mutex;
    std::set<std::string> given;
  };
  auto& warnings = PerProcess<Warnings>();
  std::unique_lock lock(warnings.mutex);
  const bool is_new = warnings.given.insert(kind).second;
  lock.unlock();
  if (is_new) Log(LogLevel::kWarning, message, is_fallback);
}

void internal::LogFailure(const absl::Status& status) {
  if (!status.ok()) Log(LogLevel::kWarning, GetServiceError(status).summary());
}

}  // namespace spotter
