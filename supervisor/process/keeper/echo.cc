#include "supervisor/process/keeper/echo.h"

#include <poll.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <utility>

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

  // Also escape the controls U+0080 to U+009F, and overlong encodings, which could hide a control.
  const auto second = static_cast<unsigned char>(partial_[1]);
  const bool disguised =
      ((first == 0xc2 || first == 0xe0) && second < 0xa0) || (first == 0xf0 && second < 0x90);
  if (multibyte ? !disguised : (byte >= ' ' && byte < 0x7f) || byte == '\n' || byte == '\t') {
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

}  // namespace spotter::internal
