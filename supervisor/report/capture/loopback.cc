// CompilerGym's services listen on every interface, without authentication, and run the commands
// that benchmarks carry. This confines their TCP sockets to loopback.

#include <netinet/in.h>
#include <sys/socket.h>

#include "supervisor/report/capture/capture.h"

namespace spotter::capture {
namespace {

int Option(int socket, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  getsockopt(socket, level, name, &value, &size);
  return value;
}

// Rewrites only the wildcard address. A specific address may be the source of an outgoing
// connection, and a service that listens on one is not meant to be reached at 127.0.0.1.
void Confine(in_addr& address) {
  if (address.s_addr == INADDR_ANY) address.s_addr = htonl(INADDR_LOOPBACK);
}

void Confine(in6_addr& address, bool ipv6_only) {
  if (!IN6_IS_ADDR_UNSPECIFIED(&address) &&
      !(IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr32[3] == 0))
    return;
  if (ipv6_only) {
    address = in6addr_loopback;
    return;
  }
  // gRPC binds 0.0.0.0 as ::, and must stay reachable at 127.0.0.1.
  address.s6_addr32[2] = htonl(0xffff);
  address.s6_addr32[3] = htonl(INADDR_LOOPBACK);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
SPOTTER_INTERPOSE int bind(int socket, const sockaddr* address, socklen_t size) noexcept {
  auto* const next = SPOTTER_NEXT(bind);
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } copy = {.v6 = {}};
  if (!Confinement() || !address || Option(socket, SOL_SOCKET, SO_TYPE) != SOCK_STREAM)
    return next(socket, address, size);
  const auto copied = std::min<socklen_t>(size, sizeof copy);
  std::memcpy(&copy, address, copied);
  if (copy.any.sa_family == AF_INET) {
    Confine(copy.v4.sin_addr);
  } else if (copy.any.sa_family == AF_INET6) {
    Confine(copy.v6.sin6_addr, Option(socket, IPPROTO_IPV6, IPV6_V6ONLY));
  } else {
    return next(socket, address, size);
  }
  return next(socket, &copy.any, copied);
}

}  // namespace spotter::capture
