#include "python/native/errors.h"

#include <mutex>
#include <string>
#include <vector>

#include "supervisor/error/service_error.h"
#include "supervisor/guest/fork.h"
#include "supervisor/guest/log.h"

namespace spotter::python {
namespace {

struct LogQueue {
  std::mutex mutex;
  std::vector<internal::LogLine> lines;
};

}  // namespace

nb::object ToException(const absl::Status& status) {
  const ServiceError error = GetServiceError(status);
  return nb::module_::import_("gym_spotter._errors")
      .attr("from_fields")(ToDict(error), ToText(Render(error)));
}

void Raise(const absl::Status& status) {
  const nb::object exception = ToException(status);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

void QueueLog() {
  internal::SetLogSink([](internal::LogLine line) {
    auto& queue = internal::PerProcess<LogQueue>();
    const std::scoped_lock lock(queue.mutex);
    queue.lines.push_back(std::move(line));
  });
}

void FlushLog() {
  auto& queue = internal::PerProcess<LogQueue>();
  std::unique_lock lock(queue.mutex);
  const auto lines = std::exchange(queue.lines, {});
  lock.unlock();
  for (const auto& [level, line, is_fallback] : lines) {
    nb::module_::import_("gym_spotter._log")
        .attr("emit")(level == LogLevel::kWarning, ToText(line), is_fallback);
  }
}

}  // namespace spotter::python
