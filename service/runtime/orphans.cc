#include "service/runtime/orphans.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/io.h"

namespace spotter::runtime {
namespace {

// gRPC gives this one name to all the clients of a Unix socket.
constexpr char kUnixPeer[] = "unix:";
// gVisor never wakes a poll that waits only for a hang-up, so the sockets are polled afresh.
constexpr int kPollAgainMs = 1000;

// Returns gRPC's name for a socket's peer, without any IPv6 zone, or "" for other descriptors.
std::string PeerOf(int socket) {
  sockaddr_in6 address = {};
  socklen_t size = sizeof address;
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) return "";
  if (address.sin6_family == AF_UNIX) {
    // Only the server's end of a connection has a name.
    size = sizeof address;
    getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
    return size > sizeof(sa_family_t) ? kUnixPeer : "";
  }
  const bool v4 = address.sin6_family == AF_INET;
  if (!v4 && address.sin6_family != AF_INET6) return "";
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(address.sin6_family,
            v4 ? static_cast<void*>(&reinterpret_cast<sockaddr_in&>(address).sin_addr)
               : &address.sin6_addr,
            text.data(), text.size());
  std::string_view host = text.data();
  const int port = ntohs(address.sin6_port);
  return v4 || absl::ConsumePrefix(&host, "::ffff:") ? absl::StrCat("ipv4:", host, ":", port)
                                                     : absl::StrCat("ipv6:[", host, "]:", port);
}

// gRPC does not say when a connection ends, so we find its socket and watch that ourselves. The
// result is invalid if the peer has no connection that is still open.
UniqueFd FindSocket(const std::string& peer) {
  const std::string wanted = absl::StrReplaceAll(peer, {{"%5B", "["}, {"%5D", "]"}});
  for (const std::string& name : ListDirectory("/proc/self/fd")) {
    int fd = -1;
    if (!absl::SimpleAtoi(name, &fd) || PeerOf(fd) != wanted) continue;
    UniqueFd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    // Check again, because the descriptor may have been closed and reused before it was copied.
    if (PeerOf(copy.get()) != wanted) continue;
    if (pollfd ended{copy.get(), POLLRDHUP}; poll(&ended, 1, 0) > 0) continue;
    // Keep-alive probes detect a client whose machine went down without closing the connection.
    const auto set = [&](int level, int option, int value) {
      setsockopt(copy.get(), level, option, &value, sizeof value);
    };
    set(SOL_SOCKET, SO_KEEPALIVE, 1);
    set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
    return copy;
  }
  return {};
}

}  // namespace

Orphans::Orphans(Clock::duration grace, std::function<void(int64_t)> end)
    : grace_(grace), end_(std::move(end)), changed_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Orphans::NoteNew(const std::string& peer, int64_t session, bool replayable) {
  const std::scoped_lock lock(mutex_);
  Assign(peer, claims_[session] = {.replayable = replayable});
}

void Orphans::NoteFork(const std::string& peer, int64_t session, int64_t source) {
  const std::scoped_lock lock(mutex_);
  const auto found = claims_.find(source);
  Assign(peer,
         claims_[session] = {.replayable = found != claims_.end() && found->second.replayable});
}

void Orphans::NoteUse(const std::string& peer, int64_t session) {
  const std::scoped_lock lock(mutex_);
  const auto found = claims_.find(session);
  if (found != claims_.end() && (found->second.peer != peer || found->second.expiry))
    Assign(peer, found->second);
}

void Orphans::NoteEnd(int64_t session) {
  const std::scoped_lock lock(mutex_);
  claims_.erase(session);
}

void Orphans::Assign(const std::string& peer, Claim& claim) {
  claim.peer = peer;
  claim.expiry.reset();
  // PeerOf() omits IPv6 zones, so the socket of a peer such as [fe80::1%25eth0] cannot be found.
  const bool findable =
      peer == kUnixPeer || (peer.starts_with("ipv") && peer.find("%25") == std::string::npos);
  if (!findable || sockets_.contains(peer)) return;
  if (UniqueFd socket = FindSocket(peer); socket.valid()) {
    sockets_[peer] = std::move(socket);
  } else if (access("/proc/self/fd", R_OK) == 0) {
    // /proc works and lists no such socket, so the connection closed during this call.
    ScheduleExpiry(claim);
  }
  eventfd_write(changed_.get(), 1);
}

void Orphans::ScheduleExpiry(Claim& claim) const {
  claim.expiry = Clock::now() + (claim.replayable ? Clock::duration() : grace_);
}

void Orphans::Watch(int stop_fd) {
  while (true) {
    int timeout_ms = EndExpired();
    std::vector<pollfd> fds = {{stop_fd, POLLIN}, {changed_.get(), POLLIN}};
    std::unique_lock lock(mutex_);
    for (const auto& [peer, socket] : sockets_) fds.push_back({socket.get(), POLLRDHUP});
    if (!sockets_.empty() && (timeout_ms < 0 || timeout_ms > kPollAgainMs))
      timeout_ms = kPollAgainMs;
    lock.unlock();
    if (poll(fds.data(), fds.size(), timeout_ms) <= 0) continue;
    if (fds[0].revents) return;
    if (eventfd_t count = 0; fds[1].revents) eventfd_read(changed_.get(), &count);

    lock.lock();
    for (auto& [peer, socket] : sockets_) {
      const auto polled = std::ranges::find(fds, socket.get(), &pollfd::fd);
      if (polled == fds.end() || !polled->revents) continue;
      // The clients of a Unix socket share a name, so their sessions last until all have gone.
      socket = FindSocket(peer);
      for (auto& [session, claim] : claims_) {
        if (claim.peer == peer && !socket.valid() && !claim.expiry) ScheduleExpiry(claim);
      }
    }
    std::erase_if(sockets_, [](const auto& entry) { return !entry.second.valid(); });
  }
}

int Orphans::EndExpired() {
  std::vector<int64_t> expired;
  std::optional<Clock::duration> next;
  std::unique_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  for (const auto& [session, claim] : claims_) {
    if (!claim.expiry) continue;
    if (*claim.expiry <= now) {
      expired.push_back(session);
    } else {
      next = std::min(*claim.expiry - now, next.value_or(std::chrono::hours(1)));
    }
  }
  for (const int64_t session : expired) claims_.erase(session);
  lock.unlock();
  for (const int64_t session : expired) end_(session);
  return next ? static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(*next).count()) : -1;
}

}  // namespace spotter::runtime
