#include "supervisor/report/live.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/process_table.h"
#include "base/unique_fd.h"
#include "supervisor/process/keeper/memory.h"

namespace spotter::internal {
namespace {

// This file holds "PID HOST_PID ENVIRONMENT".
constexpr char kAnnouncementFile[] = "/.service";

// Reads the announcement in the working directory that one of this user's keepers holds open.
std::optional<LiveService> ReadAnnouncement(pid_t keeper) {
  const std::string descriptors = absl::StrCat("/proc/", keeper, "/fd/");
  if (struct stat info = {}; stat(descriptors.c_str(), &info) != 0 || info.st_uid != geteuid())
    return std::nullopt;
  for (const std::string& fd : ListDirectory(descriptors)) {
    std::error_code error;
    LiveService service{.working_dir = std::filesystem::read_symlink(descriptors + fd, error)};
    if (!absl::StrContains(service.working_dir, "/spotter-")) continue;
    std::istringstream text(ReadTail(service.working_dir + kAnnouncementFile, 4096));
    if (std::getline(text >> service.pid >> service.host_pid >> std::ws, service.environment))
      return service;
  }
  return std::nullopt;
}

absl::Duration AgeOf(const ProcessEntry& process) {
  timespec now = {};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return absl::DurationFromTimespec(now) - absl::Seconds(process.start_time) / sysconf(_SC_CLK_TCK);
}

}  // namespace

void AnnounceService(const std::string& working_dir, pid_t pid, std::string_view environment) {
  // If this fails, as on a full disk, the service works but is not listed.
  const UniqueFd file(open((working_dir + kAnnouncementFile).c_str(),
                           O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  WriteAll(file.get(), absl::StrCat(pid, " ", getpid(), " ", environment));
}

std::vector<LiveService> ListLiveServices() {
  const std::vector<ProcessEntry> processes = ListProcesses();
  std::map<pid_t, std::vector<const ProcessEntry*>> children;
  for (const ProcessEntry& process : processes) children[process.parent].push_back(&process);

  std::vector<LiveService> services;
  for (const ProcessEntry& keeper : processes) {
    std::optional<LiveService> service =
        keeper.name == "spotter-keeper" ? ReadAnnouncement(keeper.pid) : std::nullopt;
    if (!service) continue;
    std::vector<const ProcessEntry*> tree = children[keeper.pid];
    const auto root = std::ranges::find(tree, service->pid, &ProcessEntry::pid);
    if (root == tree.end() || (*root)->state == 'Z') continue;
    service->start_time = (*root)->start_time;
    service->suspended = (*root)->state == 'T';
    service->age = AgeOf(**root);
    // Ids can be reused while /proc is read, so the bound guards against a cycle.
    for (size_t i = 0; i < std::min(tree.size(), processes.size()); ++i) {
      service->memory_bytes += ResidentMemory(tree[i]->pid);
      std::ranges::copy(children[tree[i]->pid], std::back_inserter(tree));
    }
    services.push_back(*std::move(service));
  }
  std::ranges::stable_sort(services, {}, &LiveService::start_time);
  return services;
}

bool IsStillRunning(const LiveService& service) {
  const std::optional<ProcessEntry> process = ReadProcess(service.pid);
  return process && process->state != 'Z' && process->start_time == service.start_time;
}

}  // namespace spotter::internal
