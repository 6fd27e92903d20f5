#include "base/io.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "base/unique_fd.h"

namespace spotter {

std::optional<std::string> ReadFile(const std::string& path, size_t limit) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return std::nullopt;
  std::string contents;
  std::array<char, 16384> chunk;
  while (contents.size() < limit) {
    const size_t wanted = std::min(chunk.size(), limit - contents.size());
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), chunk.data(), wanted));
    if (count < 0) return std::nullopt;
    if (count == 0) break;
    contents.append(chunk.data(), count);
  }
  return contents;
}

std::string ReadTail(const std::string& path, size_t limit) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat info = {};
  if (fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode)) return "";
  std::string tail(std::min<size_t>(info.st_size, limit), '\0');
  const ssize_t count =
      pread(file.get(), tail.data(), tail.size(), info.st_size - std::ssize(tail));
  tail.resize(std::max<ssize_t>(count, 0));
  return tail;
}

std::vector<std::string> ListDirectory(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  while (const dirent* entry = directory ? readdir(directory.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

bool IsFull(const std::string& directory) {
  struct statvfs disk = {};
  statvfs(directory.c_str(), &disk);
  return (disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < (1 << 16)) ||
         (disk.f_files > 0 && disk.f_favail < 16);
}

bool ReadExactly(int fd, void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(read(fd, static_cast<char*>(data) + done, size - done));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

bool WriteAll(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, data.data(), data.size()));
    if (count < 0) return false;
    data.remove_prefix(count);
  }
  return true;
}

std::vector<char*> ToArgv(const std::vector<std::string>& strings) {
  std::vector<char*> argv(strings.size() + 1);
  std::ranges::transform(strings, argv.begin(),
                         [](const std::string& text) { return const_cast<char*>(text.c_str()); });
  return argv;
}

std::string ErrnoText(int error) { return std::generic_category().message(error); }

}  // namespace spotter
