#include "tasks/doctor/kernel.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "base/io.h"
#include "base/pidfd.h"
#include "base/process_table.h"
#include "base/unique_fd.h"
#include "supervisor/host/cgroup.h"
#include "supervisor/report/stacks.h"

namespace spotter::tasks {
namespace {

bool FileHolds(const std::string& path, std::string_view text) {
  return absl::StrContains(ReadFile(path).value_or(""), text);
}

// An empty set of events only removes a watch, so this asks the kernel without getting a signal.
bool HasDnotify() {
  return fcntl(UniqueFd(open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get(), F_NOTIFY, 0) == 0;
}

// A socket that is not connected has no peer. gVisor answers with the caller's own credentials.
bool ReportsPeerOfUnixSocket() {
  ucred peer = {};
  socklen_t size = sizeof peer;
  const UniqueFd unconnected(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  getsockopt(unconnected.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid != getpid();
}

}  // namespace

std::vector<Checkup::Lack> FindKernelLacks() {
  if (!internal::HasOwnProc()) {
    return {{"a /proc for this PID namespace",
             "memory limits, leases and the stacks of a hang may not work, other users may reach a "
             "foreign service, and a process that leaves its group can outlive its service"}};
  }
  std::vector<Checkup::Lack> lacks;
  const auto need = [&](bool present, const char* feature, const char* effect) {
    if (!present) lacks.push_back({feature, effect});
  };
  need(OpenPidfd(getpid()).valid(), "pidfds",
       "each run of a compiler, and each Runtime, can take a millisecond longer");
  int is_subreaper = 0;
  need(prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0, "subreapers",
       "a process that has left its service's session can outlive a crash of that service");
  need(HasDnotify(), "dnotify", "a foreign service can take 20 ms longer to start");
  need(FileHolds("/proc/self/smaps_rollup", "Pss_Anon:"), "each process's share of memory",
       "a memory limit counts a page that processes share once for each of them");
  need(internal::OomCounter({}).available(), "a count of out-of-memory kills",
       "such a kill is reported as KILLED, and not as OUT_OF_MEMORY");
  need(access("/proc/self/net/unix", R_OK) == 0, "a list of Unix sockets",
       "leases cannot be seen, and GPUs and CPUs can be overbooked");
  need(internal::CanTellUsersApart(), "a list of TCP sockets",
       "other users of this machine can call a foreign service");
  need(ReportsPeerOfUnixSocket(), "the peer of a Unix socket",
       "other users can connect to any abstract socket that a service opens for itself");
  return lacks;
}

}  // namespace spotter::tasks
