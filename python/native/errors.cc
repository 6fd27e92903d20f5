#include "python/native/errors.h"

#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "supervisor/error/service_error.h"
#include "supervisor/guest/fork.h"
#include "supervisor/guest/log.h"

namespace spotter::python {
namespace {

struct LogQueue {
  std::mutex mutex;
  std::vector<std::pair<LogLevel, std::string>> lines;
};

std::string InPythonsWords(const std::string& text) {
  return absl::StrReplaceAll(text, {{"Reset()", "reset()"},
                                    {"(--call-timeout)", "(call_timeout=)"},
                                    {"(--start-timeout)", "(start_timeout=)"},
                                    {"(--memory-limit)", "(memory_limit=)"},
                                    {"(--when-full wait)", "(when_full=\"wait\")"},
                                    {"--action-space", "action_space="},
                                    {"--compiler ", "compiler= "},
                                    {"--maximize or --minimize", "maximize= or minimize="},
                                    {"--output is", "output= is"}});
}

}  // namespace

nb::object ToException(const absl::Status& status) {
  ServiceError error = GetServiceError(status);
  if (error.cause() == ServiceError::USAGE) error.set_summary(InPythonsWords(error.summary()));
  error.set_hint(InPythonsWords(error.hint()));
  return nb::module_::import_("gym_spotter._errors")
      .attr("from_fields")(ToDict(error), ToText(Render(error)));
}

void Raise(const absl::Status& status) {
  const nb::object exception = ToException(status);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

void QueueLog() {
  SetLogCallback([](LogLevel level, std::string_view line) {
    auto& queue = internal::PerProcess<LogQueue>();
    const std::scoped_lock lock(queue.mutex);
    queue.lines.emplace_back(level, line);
  });
}

void FlushLog() {
  auto& queue = internal::PerProcess<LogQueue>();
  std::unique_lock lock(queue.mutex);
  const auto lines = std::exchange(queue.lines, {});
  lock.unlock();
  for (const auto& [level, line] : lines) {
    nb::module_::import_("gym_spotter._log")
        .attr("emit")(level == LogLevel::kWarning, ToText(line));
  }
}

}  // namespace spotter::python
