#include "supervisor/host/oom_counter.h"

#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/io.h"
#include "supervisor/host/cgroup.h"

namespace spotter::internal {
namespace {

std::optional<int64_t> ReadCount(const std::string& file) {
  const std::string text = ReadFile(file).value_or("");
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    int64_t count = 0;
    if (absl::ConsumePrefix(&line, "oom_kill ") && absl::SimpleAtoi(line, &count)) return count;
  }
  return std::nullopt;
}

}  // namespace

OomCounter::OomCounter(const Variables& variables) {
  std::string cgroup = ValueOf(variables, "SPOTTER_MEMORY_CGROUP");
  if (cgroup.empty()) {
    if (const auto own = OwnCgroups("memory"); !own.empty()) cgroup = own.front();
  }
  for (const std::string& file :
       {cgroup + "/memory.events", cgroup + "/memory.oom_control", std::string("/proc/vmstat")}) {
    if (const std::optional<int64_t> count = ReadCount(file)) {
      file_ = file;
      before_ = *count;
      return;
    }
  }
}

bool OomCounter::Rose() const { return ReadCount(file_).value_or(0) > before_; }

}  // namespace spotter::internal
