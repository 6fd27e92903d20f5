#include "tools/spotter/exec/relay.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/wait.h"
#include "supervisor/process/keeper/messages.h"

namespace spotter::cli {
namespace {

// A longer line is broken, so that an endless one costs no more than this.
constexpr size_t kMaxLineBytes = 65536;

}  // namespace

absl::StatusOr<Relay> Relay::Create(int target, std::string prefix,
                                    const Cancellation* cancellation) {
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    return internal::SystemError(ServiceError::SPAWN, "create a pipe", errno);
  Relay relay;
  relay.target_ = target;
  relay.cancellation_ = cancellation;
  relay.prefix_ = std::move(prefix);
  relay.pipe_.Reset(ends[0]);
  relay.child_end_.Reset(ends[1]);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return relay;
}

bool Relay::Pump() {
  std::array<char, 65536> chunk;
  const ssize_t count = read(pipe_.get(), chunk.data(), chunk.size());
  if (count == 0) pipe_.Reset();
  if (count <= 0) return false;
  std::string_view bytes(chunk.data(), count);
  tail_ += bytes;
  tail_.erase(0, tail_.size() - std::min(tail_.size(), internal::kTailBytes));
  if (prefix_.empty()) {
    Write(bytes);
    return true;
  }
  for (size_t end = 0; (end = bytes.find('\n')) != bytes.npos; bytes.remove_prefix(end + 1)) {
    WriteLine(std::exchange(partial_line_, "").append(bytes.substr(0, end)));
  }
  partial_line_ += bytes;
  if (partial_line_.size() > kMaxLineBytes) WriteLine(std::exchange(partial_line_, ""));
  return true;
}

void Relay::Finish() {
  while (Pump()) continue;
  if (!partial_line_.empty()) WriteLine(std::exchange(partial_line_, ""));
}

void Relay::WriteLine(std::string_view line) {
  Write(absl::StrCat(prefix_, internal::Printable(absl::StripSuffix(line, "\r")), "\n"));
}

void Relay::Write(std::string_view bytes) {
  // The mutex keeps one copy's line from landing inside another's.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const internal::Deadline patience(absl::InfiniteDuration(), cancellation_);
  while (!bytes.empty() && WaitFor(target_, POLLOUT, patience) == internal::Wake::kReady) {
    // A pipe that polls as writable takes this much without blocking.
    const ssize_t count = write(target_, bytes.data(), std::min<size_t>(bytes.size(), PIPE_BUF));
    // Closing the pipe shows the child that its reader is gone, as it would see without the relay.
    if (count < 0 && errno != EAGAIN && errno != EINTR) return pipe_.Reset();
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

}  // namespace spotter::cli
