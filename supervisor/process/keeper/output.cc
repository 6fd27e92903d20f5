#include "supervisor/process/keeper/output.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>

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
    recent_.append(chunk.data(), count);
    if (recent_.size() > 2 * kTailBytes) recent_.erase(0, recent_.size() - kTailBytes);
    waiting -= static_cast<int>(count);
  } while (waiting > 0);
}

std::string_view Output::tail() const {
  return std::string_view(recent_).substr(recent_.size() - std::min(recent_.size(), kTailBytes));
}

}  // namespace spotter::internal
