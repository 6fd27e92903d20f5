#include "supervisor/host/oom_counter.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/io.h"

namespace spotter::internal {
namespace {

using Words = std::vector<std::string_view>;

std::optional<int64_t> ReadCount(const std::string& file) {
  const std::string text = ReadFile(file).value_or("");
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    int64_t count = 0;
    if (absl::ConsumePrefix(&line, "oom_kill ") && absl::SimpleAtoi(line, &count)) return count;
  }
  return std::nullopt;
}

bool ListsMemory(std::string_view list) {
  return std::ranges::count(Words(absl::StrSplit(list, ',')), "memory") > 0;
}

}  // namespace

std::string FindMemoryCgroup(std::string_view cgroups, std::string_view mounts) {
  // On a hybrid machine the version 1 controller is the one in force.
  std::string_view path;
  bool version_1 = false;
  for (const std::string_view line : absl::StrSplit(cgroups, '\n')) {
    const Words fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3 || version_1 || !(fields[1].empty() || ListsMemory(fields[1]))) continue;
    path = fields[2];
    version_1 = !fields[1].empty();
  }
  for (const std::string_view line : absl::StrSplit(mounts, '\n')) {
    const Words fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10 || path.empty()) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (version_1 ? type != "cgroup" || !ListsMemory(fields.back()) : type != "cgroup2") continue;
    // In a container the mount shows only a part of the hierarchy.
    if (std::string_view rest = path;
        absl::ConsumePrefix(&rest, absl::StripSuffix(fields[3], "/"))) {
      return absl::StrCat(fields[4], rest);
    }
  }
  return "";
}

OomCounter::OomCounter(const Variables& variables) {
  std::string cgroup = ValueOf(variables, "SPOTTER_MEMORY_CGROUP");
  if (cgroup.empty()) {
    cgroup = FindMemoryCgroup(ReadFile("/proc/self/cgroup").value_or(""),
                              ReadFile("/proc/self/mountinfo").value_or(""));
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
