#include "supervisor/process/keeper/scratch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/io.h"

namespace spotter::internal {
namespace {

namespace fs = std::filesystem;

// Sweeps skip a directory without this file, so that a new one is safe until its lock is taken.
constexpr char kMarker[] = ".spotter";
// A directory gets this suffix before it is removed. If the removal stops halfway, because of a
// kill or a lack of descriptors, the suffix lets any later sweep finish it.
constexpr char kDiscarded[] = ".discarded";

UniqueFd OpenDirectory(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

bool CreateEntry(int directory, const std::string& entry) {
  const std::string name = entry.substr(0, entry.find('='));
  if (name.ends_with('/')) return mkdirat(directory, name.c_str(), 0700) == 0;
  const UniqueFd file(openat(directory, name.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
  return file.valid() &&
         WriteAll(file.get(), entry.substr(std::min(entry.size(), name.size() + 1)));
}

}  // namespace

std::string ScratchPrefix() { return "spotter-" + std::to_string(geteuid()) + "-"; }

UniqueFd CreateScratch(const std::string& path, const std::vector<std::string>& entries) {
  if (mkdir(path.c_str(), 0700) != 0) return {};
  UniqueFd lock = OpenDirectory(path);
  const auto create = [&](const std::string& name) { return CreateEntry(lock.get(), name); };
  // Where the file system has no locks the directory goes unmarked, and so is never swept.
  if (lock.valid() && (flock(lock.get(), LOCK_EX) != 0 || create(kMarker)) &&
      std::ranges::all_of(entries, create)) {
    return lock;
  }
  const int reason = errno;
  lock.Reset();
  RemoveScratch(path);
  errno = reason;
  return {};
}

void RemoveScratch(const std::string& scratch) {
  std::string path = scratch.ends_with(kDiscarded) ? scratch : scratch + kDiscarded;
  if (rename(scratch.c_str(), path.c_str()) != 0 && errno != ENOENT) path = scratch;
  std::error_code error;
  fs::remove_all(path, error);
  if (!error) return;
  // The program may have left directories that it cannot itself write to.
  chmod(path.c_str(), 0700);
  for (fs::recursive_directory_iterator entry(path, error), end; entry != end;
       entry.increment(error)) {
    if (fs::is_directory(entry->symlink_status(error))) chmod(entry->path().c_str(), 0700);
  }
  fs::remove_all(path, error);
}

void SweepScratch(const std::string& path) {
  const std::string parent = path.substr(0, path.rfind('/') + 1);
  const std::string prefix = ScratchPrefix();
  // A name is the prefix, the host's pid and a counter. Skip this host's live directories, because
  // checking them all would slow a large pool. The host's first start does check them, since a
  // dead host may have had the same pid.
  const std::string own = path.substr(parent.size());
  const std::string of_this_host = own.substr(0, own.find('-', prefix.size()) + 1);
  const bool first = own.starts_with(of_this_host + "0-");
  for (const std::string& name : ListDirectory(parent)) {
    const bool discarded = name.ends_with(kDiscarded);
    if (!name.starts_with(prefix) || (!first && !discarded && name.starts_with(of_this_host)))
      continue;
    const UniqueFd directory = OpenDirectory(parent + name);
    struct stat info = {};
    if (fstat(directory.get(), &info) == 0 && info.st_uid == geteuid() &&
        (discarded || faccessat(directory.get(), kMarker, F_OK, 0) == 0) &&
        flock(directory.get(), LOCK_EX | LOCK_NB) == 0) {
      RemoveScratch(parent + name);
    }
  }
}

}  // namespace spotter::internal
