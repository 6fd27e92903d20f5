#include "proto/frame.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/pass_fd.h"
#include "base/status_macros.h"

namespace spotter::frames {
namespace {

constexpr uint32_t kMagic = 0x544f5053;  // "SPOT"

struct WireHeader {
  uint32_t magic;
  uint32_t payload_size;
  Header header;
};
static_assert(sizeof(WireHeader) == 16 && std::endian::native == std::endian::little);

absl::Status PeerGone() { return absl::UnavailableError("the connection closed"); }

// Calls `send` with the flags for sendmsg() until it returns true.
absl::Status KeepSending(absl::FunctionRef<bool(int flags)> send, std::optional<Wait> wait) {
  while (!send(MSG_NOSIGNAL | (wait ? MSG_DONTWAIT : 0))) {
    if (errno == EPIPE || errno == ECONNRESET) return PeerGone();
    if (errno == EAGAIN && wait) {
      RETURN_IF_ERROR((*wait)(POLLOUT));
    } else if (errno != EINTR) {
      return absl::ResourceExhaustedError(ErrnoText(errno));
    }
  }
  return absl::OkStatus();
}

// Receives at least one byte. `begun` says whether part of this frame has already arrived.
absl::StatusOr<size_t> ReceiveSome(int socket, char* data, size_t size, bool begun,
                                   std::optional<Wait> wait) {
  // The rest of a frame has usually arrived with its start, so the first try needs no wait.
  for (bool must_wait = !begun;; must_wait = true) {
    if (wait && must_wait) RETURN_IF_ERROR((*wait)(POLLIN));
    const ssize_t count = recv(socket, data, size, wait ? MSG_DONTWAIT : 0);
    if (count > 0) return count;
    if (count == 0 || (errno != EAGAIN && errno != EINTR))
      return begun ? absl::UnavailableError(kCutShort) : PeerGone();
  }
}

}  // namespace

std::string_view MethodName(Method method) {
  static constexpr std::string_view kNames[] = {
      "",           "GetVersion", "GetSpaces",    "StartSession",        "ForkSession",
      "EndSession", "Step",       "AddBenchmark", "SendSessionParameter"};
  const auto index = static_cast<size_t>(method);
  return index < std::size(kNames) ? kNames[index] : "";
}

absl::Status Send(int socket, Header header, std::string_view payload, std::optional<Wait> wait) {
  if (payload.size() > kMaxPayloadBytes) {
    return absl::InvalidArgumentError(absl::StrCat(payload.size(), " bytes do not fit in a frame"));
  }
  const WireHeader wire{kMagic, static_cast<uint32_t>(payload.size()), header};
  std::string_view head(reinterpret_cast<const char*>(&wire), sizeof wire);
  while (!head.empty() || !payload.empty()) {
    std::array<iovec, 2> parts{{{const_cast<char*>(head.data()), head.size()},
                                {const_cast<char*>(payload.data()), payload.size()}}};
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    ssize_t sent = 0;
    RETURN_IF_ERROR(KeepSending(
        [&](int flags) { return (sent = sendmsg(socket, &message, flags)) >= 0; }, wait));
    const size_t of_head = std::min<size_t>(sent, head.size());
    head.remove_prefix(of_head);
    payload.remove_prefix(sent - of_head);
  }
  return absl::OkStatus();
}

absl::StatusOr<Frame> Receive(int socket, std::optional<Wait> wait) {
  // Most frames fit here, and so cost one system call.
  std::array<char, 4096> start;
  size_t have = 0;
  while (have < sizeof(WireHeader)) {
    ASSIGN_OR_RETURN(const size_t count,
                     ReceiveSome(socket, &start[have], start.size() - have, have > 0, wait));
    have += count;
    if (std::memcmp(start.data(), &kMagic, std::min(have, sizeof kMagic)) != 0) {
      return absl::DataLossError("bytes that are not a frame");
    }
  }
  WireHeader wire;
  std::memcpy(&wire, start.data(), sizeof wire);
  have -= sizeof wire;
  if (wire.payload_size > kMaxPayloadBytes) {
    return absl::DataLossError(absl::StrCat("a frame of ", wire.payload_size,
                                            " bytes, above the limit of ", kMaxPayloadBytes));
  }
  if (have > wire.payload_size) return absl::DataLossError("bytes after the end of a frame");

  Frame frame{wire.header, std::string(&start[sizeof wire], have)};
  while (have < wire.payload_size) {
    if (have == frame.payload.size()) {
      frame.payload.resize(
          std::min<size_t>(wire.payload_size, std::max<size_t>(4 * have, 1 << 20)));
    }
    ASSIGN_OR_RETURN(const size_t count, ReceiveSome(socket, &frame.payload[have],
                                                     frame.payload.size() - have, true, wait));
    have += count;
  }
  return frame;
}

absl::Status SendSocket(int offered, int socket, Wait wait) {
  return KeepSending([&](int flags) { return SendFd(offered, socket, flags); }, wait);
}

std::string DescribeOffer(int socket, int child_fd) {
  struct stat info = {};
  if (fstat(socket, &info) != 0 || !S_ISSOCK(info.st_mode)) return "";
  return absl::StrCat(child_fd, ":", info.st_ino);
}

UniqueFd TakeOffer() {
  const char* variable = getenv(kOfferVariable);
  if (!variable || !*variable) return {};
  const std::string offer = variable;
  unsetenv(kOfferVariable);
  const int fd = static_cast<int>(std::strtol(offer.c_str(), nullptr, 10));
  if (DescribeOffer(fd, fd) != offer) return {};
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  return UniqueFd(fd);
}

}  // namespace spotter::frames
