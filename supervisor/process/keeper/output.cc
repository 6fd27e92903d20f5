#include "supervisor/process/keeper/output.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/io.h"
#include "supervisor/process/keeper/messages.h"

namespace spotter::internal {

UniqueFd Output::OpenPipe() {
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  pipe_.Reset(ends[0]);
  fcntl(pipe_.get(), F_SETFL, O_NONBLOCK);
  return UniqueFd(ends[1]);
}

void Output::Drain() {
  int waiting = 0;
  if (!pipe_.valid() || ioctl(pipe_.get(), FIONREAD, &waiting) != 0) return;
  std::array<char, 65536> chunk;
  do {
    const ssize_t count = read(pipe_.get(), chunk.data(), chunk.size());
    if (count == 0) pipe_.Reset();
    if (count <= 0) return;
    const std::string_view bytes(chunk.data(), count);
    echo_.Add(bytes);
    WriteToFile(bytes);
    recent_ += bytes;
    if (recent_.size() > 2 * kTailBytes) recent_.erase(0, recent_.size() - kTailBytes);
    waiting -= static_cast<int>(count);
  } while (waiting > 0);
}

// After a failure, such as a full disk, the file is abandoned. The tail in memory is unaffected.
void Output::WriteToFile(std::string_view bytes) {
  if (path_.empty()) return;
  if (file_.valid() && file_bytes_ + bytes.size() > kOutputFileBytes) {
    std::rename(path_.c_str(), (path_ + ".1").c_str());
    file_.Reset();
  }
  if (!file_.valid()) {
    file_.Reset(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    file_bytes_ = 0;
  }
  file_bytes_ += bytes.size();
  if (!WriteAll(file_.get(), bytes)) path_.clear();
}

std::string_view Output::tail() const {
  return std::string_view(recent_).substr(recent_.size() - std::min(recent_.size(), kTailBytes));
}

}  // namespace spotter::internal
