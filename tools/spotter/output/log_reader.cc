#include "tools/spotter/output/log_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace spotter::cli {
namespace {

UniqueFd OpenLog(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

ino_t InodeOf(const UniqueFd& file) {
  struct stat info = {};
  fstat(file.get(), &info);
  return info.st_ino;
}

}  // namespace

LogReader::LogReader(std::string path) : path_(std::move(path)), file_(OpenLog(path_ + ".1")) {}

std::string LogReader::ReadLines() {
  // The keeper finishes a file before it starts the next, so open the newest before reading.
  UniqueFd newest = OpenLog(path_);
  ReadOpenFile();
  if (newest.valid() && InodeOf(newest) != InodeOf(file_)) {
    file_ = std::move(newest);
    ReadOpenFile();
  }
  std::string lines;
  size_t start = 0;
  for (size_t end = 0; (end = unread_.find('\n', start)) != std::string::npos; start = end + 1)
    absl::StrAppend(
        &lines, internal::Printable(std::string_view(unread_).substr(start, end - start)), "\n");
  unread_.erase(0, start);
  // A service may never end its line, as when it draws a progress bar.
  if (constexpr size_t kLongestLine = 4096; unread_.size() > kLongestLine)
    absl::StrAppend(&lines, internal::Printable(std::exchange(unread_, "")), "\n");
  return lines;
}

std::string LogReader::ReadRest() {
  const std::string lines = ReadLines();
  return unread_.empty() ? lines : lines + internal::Printable(std::exchange(unread_, "")) + "\n";
}

void LogReader::ReadOpenFile() {
  std::array<char, 65536> chunk;
  for (ssize_t count = 0; (count = read(file_.get(), chunk.data(), chunk.size())) > 0;)
    unread_.append(chunk.data(), count);
}

}  // namespace spotter::cli
