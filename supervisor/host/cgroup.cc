#include "supervisor/host/cgroup.h"

#include <algorithm>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/io.h"

namespace spotter::internal {
namespace {

std::optional<int64_t> ReadOomKills(const std::string& file) {
  const std::string text = ReadFile(file).value_or("");
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    int64_t count = 0;
    if (absl::ConsumePrefix(&line, "oom_kill ") && absl::SimpleAtoi(line, &count)) return count;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> FindCgroups(std::string_view controller, std::string_view cgroups,
                                     std::string_view mounts) {
  using Words = std::vector<std::string_view>;
  const auto listed_in = [&](std::string_view list) {
    return std::ranges::count(Words(absl::StrSplit(list, ',')), controller) > 0;
  };
  // On a hybrid machine the version 1 controller is the one in force.
  std::string_view path;
  bool version_1 = false;
  for (const std::string_view line : absl::StrSplit(cgroups, '\n')) {
    const Words fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3 || version_1 || !(fields[1].empty() || listed_in(fields[1]))) continue;
    path = fields[2];
    version_1 = !fields[1].empty();
  }
  for (const std::string_view line : absl::StrSplit(mounts, '\n')) {
    const Words fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10 || !path.starts_with('/')) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (version_1 ? type != "cgroup" || !listed_in(fields.back()) : type != "cgroup2") continue;
    // In a container the mount shows only a part of the hierarchy.
    std::string_view rest = absl::StripSuffix(path, "/");
    if (!absl::ConsumePrefix(&rest, absl::StripSuffix(fields[3], "/")) ||
        !(rest.empty() || rest.starts_with('/')))
      continue;
    std::vector<std::string> directories;
    for (; !rest.empty(); rest = rest.substr(0, rest.rfind('/')))
      directories.push_back(absl::StrCat(fields[4], rest));
    directories.emplace_back(fields[4]);
    return directories;
  }
  return {};
}

std::vector<std::string> OwnCgroups(std::string_view controller, const std::string& root) {
  std::vector<std::string> directories =
      FindCgroups(controller, ReadFile(root + "/proc/self/cgroup").value_or(""),
                  ReadFile(root + "/proc/self/mountinfo").value_or(""));
  for (std::string& directory : directories) directory.insert(0, root);
  return directories;
}

OomCounter::OomCounter(const Variables& variables) {
  std::string cgroup = ValueOf(variables, "SPOTTER_MEMORY_CGROUP");
  if (cgroup.empty()) {
    if (const auto own = OwnCgroups("memory"); !own.empty()) cgroup = own.front();
  }
  for (const std::string& file :
       {cgroup + "/memory.events", cgroup + "/memory.oom_control", std::string("/proc/vmstat")}) {
    if (const std::optional<int64_t> count = ReadOomKills(file)) {
      file_ = file;
      before_ = *count;
      return;
    }
  }
}

bool OomCounter::Rose() const { return ReadOomKills(file_).value_or(0) > before_; }

}  // namespace spotter::internal
