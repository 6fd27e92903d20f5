#include "supervisor/process/keeper/output.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdio>
#include <utility>

#include "base/io.h"
#include "base/terminal.h"
#include "supervisor/process/keeper/messages.h"

namespace spotter::internal {
namespace {

constexpr size_t kMaxQueueBytes = size_t{1} << 18;
// The host shares the descriptor, so it must stay blocking. After POLLOUT this much will not block.
constexpr size_t kWriteBytes = 1024;

}  // namespace

void Echo::Add(std::string_view bytes) {
  if (!target_.valid()) return;
  if (queue_.size() > kMaxQueueBytes) {
    if (!std::exchange(dropping_, true)) queue_ += "\n[spotter: output skipped]\n";
    return;
  }
  dropping_ = false;
  for (const char byte : bytes) AddByte(byte);
}

void Echo::AddByte(unsigned char byte) {
  const bool continues = (byte & 0xc0) == 0x80;
  if (!continues) Escape(std::exchange(partial_, ""));
  partial_ += static_cast<char>(byte);
  const auto first = static_cast<unsigned char>(partial_[0]);
  const bool multibyte = first >= 0xc2 && first <= 0xf4;
  if (multibyte && std::ssize(partial_) < std::countl_one(first)) return;

  // An overlong encoding could hide a control character, so it is escaped too.
  const auto second = static_cast<unsigned char>(partial_[1]);
  const bool overlong = (first == 0xe0 && second < 0xa0) || (first == 0xf0 && second < 0x90);
  const bool valid = multibyte ? !overlong : byte < 0x80;
  if (valid && (ControlLength(partial_) == 0 || byte == '\n' || byte == '\t')) {
    queue_ += partial_;
  } else {
    Escape(partial_);
  }
  partial_.clear();
}

void Echo::Escape(std::string_view bytes) {
  constexpr char kDigits[] = "0123456789abcdef";
  for (const unsigned char byte : bytes)
    queue_ += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 0xf]};
}

void Echo::WriteSome() {
  const ssize_t count = write(target_.get(), queue_.data(), std::min(queue_.size(), kWriteBytes));
  if (count < 0) target_.Reset();
  queue_.erase(0, count < 0 ? queue_.size() : count);
}

void Echo::Flush() {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
  for (pollfd target{fd(), POLLOUT};
       fd() >= 0 && std::chrono::steady_clock::now() < end && poll(&target, 1, 100) > 0;) {
    WriteSome();
  }
}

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
