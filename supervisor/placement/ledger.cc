#include "supervisor/placement/ledger.h"

#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <random>

#include <re2/re2.h>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/io.h"
#include "base/status_macros.h"

namespace spotter::internal {
namespace {

// The lock is normally held for a millisecond. After this long a host goes on without it, so that a
// holder which has been suspended cannot stop the others.
constexpr absl::Duration kLockTimeout = absl::Seconds(10);
constexpr size_t kMaxWatches = 128;

// Calls bind() or connect(). Returns errno, or 0.
int CallWithAddress(int (*call)(int, const sockaddr*, socklen_t), const HostFd& socket,
                    std::string_view name) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  const size_t size = offsetof(sockaddr_un, sun_path) + 1 +
                      name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<sockaddr*>(&address), size) == 0 ? 0 : errno;
}

int Hold(const HostFd& socket, std::string_view name) {
  const int error = CallWithAddress(bind, socket, name);
  return error != 0 || listen(socket.get(), SOMAXCONN) == 0 ? error : errno;
}

}  // namespace

int64_t Digest(std::string_view text) { return static_cast<uint32_t>(absl::ComputeCrc32c(text)); }

std::map<std::string, Lease> ParseLeases(std::string_view table, std::string_view prefix) {
  const RE2 pattern(absl::StrCat(" @(", RE2::QuoteMeta(prefix),
                                 R"(\w+/([gcs])/([\w-]+)/(\d{1,10})/(\d{1,10})/([01]))\n)"));
  std::map<std::string, Lease> leases;
  std::string name;
  Lease lease;
  for (char kind = 0, exclusive = 0;
       RE2::FindAndConsume(&table, pattern, &name, &kind, &lease.resource, &lease.amount,
                           &lease.context, &exclusive);) {
    lease.kind = static_cast<Lease::Kind>(kind);
    lease.exclusive = exclusive == '1';
    leases[name] = lease;
  }
  return leases;
}

Ledger::Ledger(const Variables& variables)
    : prefix_(absl::StrFormat(
          "spotter/%x/",
          Digest(absl::StrCat(geteuid(), " ", ValueOf(variables, "SPOTTER_LEASE_SCOPE"))))) {}

absl::Status Ledger::Lock() {
  const std::string name = prefix_ + "lock";
  for (const Deadline deadline(kLockTimeout); deadline.remaining() > absl::ZeroDuration();) {
    ASSIGN_OR_RETURN(lock_, HostFd::Socket());
    if (Hold(lock_, name) != EADDRINUSE) break;
    if (CallWithAddress(connect, lock_, name) == 0) {
      WaitFor(lock_.get(), POLLIN, deadline);
    } else {
      // The lock's holder is between bind() and listen(), or has just released it.
      sched_yield();
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Lease>> Ledger::Open() {
  RETURN_IF_ERROR(Lock());
  // Read the table twice, because one read can skip a line if another socket closes meanwhile.
  active_ = ParseLeases(
      ReadFile("/proc/self/net/unix").value_or("") + ReadFile("/proc/self/net/unix").value_or(""),
      prefix_);
  std::vector<Lease> leases;
  leases.reserve(active_.size());
  for (const auto& [name, lease] : active_) leases.push_back(lease);
  return leases;
}

absl::StatusOr<std::vector<HostFd>> Ledger::Grant(const std::vector<Lease>& leases) {
  std::random_device random;
  std::vector<HostFd> held;
  for (const Lease& lease : leases) {
    ASSIGN_OR_RETURN(held.emplace_back(), HostFd::Socket());
    // Errors are ignored: if a sandbox forbids leases, children still start but are not spread out.
    Hold(held.back(),
         absl::StrFormat("%s%x/%c/%s/%d/%d/%d", prefix_, random(), static_cast<char>(lease.kind),
                         lease.resource, lease.amount, lease.context, lease.exclusive));
  }
  Close();
  return held;
}

Wake Ledger::Await(const Deadline& deadline) {
  std::erase_if(watches_, [&](const auto& watch) { return !active_.contains(watch.first); });
  for (const auto& [name, lease] : active_) {
    if (watches_.contains(name) || watches_.size() == kMaxWatches) continue;
    absl::StatusOr<HostFd> socket = HostFd::Socket();
    const int error = socket.ok() ? CallWithAddress(connect, *socket, name) : EMFILE;
    if (error == ECONNREFUSED) return Wake::kReady;
    if (error == 0) watches_[name] = *std::move(socket);
  }
  std::vector<pollfd> fds;
  fds.reserve(watches_.size());
  for (const auto& [name, socket] : watches_) fds.push_back({socket.get(), POLLIN});
  return WaitForAny(fds, deadline);
}

}  // namespace spotter::internal
