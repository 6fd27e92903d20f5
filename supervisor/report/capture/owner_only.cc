// Every user of a machine can connect to a port on loopback. This makes accept() drop the
// connections of other users, so that the program never sees them.

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "supervisor/report/capture/capture.h"

namespace spotter::capture {
namespace {

union Address {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6 = {};
};

Address AddressOf(int socket, int (*get)(int, sockaddr*, socklen_t*)) {
  Address address;
  socklen_t size = sizeof address;
  get(socket, &address.any, &size);
  return address;
}

// Returns the address in its IPv6 form, so that both ends of a connection spell it alike.
sockaddr_in6 AsIpv6(const Address& address) {
  if (address.any.sa_family == AF_INET6) return address.v6;
  sockaddr_in6 mapped = {.sin6_family = AF_INET6, .sin6_port = address.v4.sin_port};
  mapped.sin6_addr.s6_addr32[2] = htonl(0xffff);
  mapped.sin6_addr.s6_addr32[3] = address.v4.sin_addr.s_addr;
  return mapped;
}

// Appends the address as the kernel's tables print it: hexadecimal words, and then the port.
void AddTableForm(const sockaddr_in6& address, bool ipv6_table, Text& text) {
  std::array<char, 9> digits;
  for (int word = ipv6_table ? 0 : 3; word < 4; ++word) {
    std::snprintf(digits.data(), digits.size(), "%08X", address.sin6_addr.s6_addr32[word]);
    text.Add(digits.data());
  }
  std::snprintf(digits.data(), digits.size(), ":%04X ", ntohs(address.sin6_port));
  text.Add(digits.data());
}

// Returns the user whose open socket is connected from `client` to `server`, or -1.
int64_t FindClientUser(const sockaddr_in6& client, const sockaddr_in6& server, bool ipv6_table) {
  if (!ipv6_table && !IN6_IS_ADDR_V4MAPPED(&client.sin6_addr)) return -1;
  Text ends;
  AddTableForm(client, ipv6_table, ends.Add(": "));
  AddTableForm(server, ipv6_table, ends);
  FILE* const table = std::fopen(Text().Add(kTcpTable).Add(ipv6_table ? "6" : "").c_str(), "re");
  if (!table) return -1;
  int64_t owner = -1;
  for (std::array<char, 256> line; owner < 0 && std::fgets(line.data(), line.size(), table);) {
    const char* const found = std::strstr(line.data(), ends.c_str());
    if (!found) continue;
    unsigned user = 0;
    unsigned inode = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
    std::sscanf(found + ends.size(), "%*s %*s %*s %*s %u %*s %u", &user, &inode);
    // A socket that has been closed has no inode, and is listed as root's whoever opened it.
    if (inode != 0) owner = user;
  }
  std::fclose(table);
  return owner;
}

// An address belongs to another machine if no socket here can be bound to it.
bool IsOfAnotherMachine(Address address) {
  address.v4.sin_port = 0;
  const UniqueFd probe(socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return bind(probe.get(), &address.any, sizeof address) != 0 && errno == EADDRNOTAVAIL;
}

bool MayConnectOverTcp(const Address& client, const Address& server) {
  if (WorkingDirectory().size() > 0)
    Open(Text(WorkingDirectory()).Add(kGuardedPortPrefix).AddNumber(ntohs(server.v4.sin_port)),
         O_CREAT);
  // Read the tables again if need be: a read can skip a line when another socket closes meanwhile.
  for (int attempt = 0; attempt < 3; ++attempt) {
    for (const bool ipv6_table : {false, true}) {
      const int64_t user = FindClientUser(AsIpv6(client), AsIpv6(server), ipv6_table);
      if (user >= 0) return user == geteuid();
    }
  }
  // Another machine can reach only a socket that the program bound to a public address on purpose.
  return IsOfAnotherMachine(client);
}

bool MayConnect(int connection) {
  const char* const confinement = Confinement();
  if (!confinement || std::strcmp(confinement, kOwnerOnly) != 0) return true;
  const Address server = AddressOf(connection, getsockname);
  if (server.any.sa_family == AF_UNIX) {
    ucred client = {};
    socklen_t size = sizeof client;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &client, &size) == 0 &&
           client.uid == geteuid();
  }
  if (server.any.sa_family != AF_INET && server.any.sa_family != AF_INET6) return true;
  const Address client = AddressOf(connection, getpeername);
  return client.any.sa_family == server.any.sa_family && MayConnectOverTcp(client, server);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

SPOTTER_INTERPOSE int accept4(int listener, sockaddr* address, socklen_t* size, int flags) {
  const socklen_t room = size ? *size : 0;
  while (true) {
    const int connection = SPOTTER_NEXT(accept4)(listener, address, size, flags);
    if (connection < 0 || MayConnect(connection)) return connection;
    // The check needs a descriptor too. If there was none, report that as accept() itself would.
    const bool starved = !UniqueFd(dup(connection)).valid();
    close(connection);
    if (starved) {
      errno = EMFILE;
      return -1;
    }
    dprintf(STDERR_FILENO,
            "spotter: dropped a connection from another user, or from a client that had already "
            "closed it\n");
    if (size) *size = room;
  }
}

SPOTTER_INTERPOSE int accept(int listener, sockaddr* address, socklen_t* size) {
  return accept4(listener, address, size, 0);
}

// NOLINTEND(readability-identifier-naming)

}  // namespace spotter::capture
