#include "supervisor/process/spawn.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

// Our headers predate pidfd_open. Without this definition Boost would wait by SIGCHLD, and would
// replace the host's handler at every spawn.
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

#include <boost/asio/io_context.hpp>
#include <boost/process/v2/posix/vfork_launcher.hpp>
#include <boost/process/v2/process.hpp>

#include "absl/cleanup/cleanup.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/fork.h"

namespace spotter::internal {
namespace {

namespace bp = boost::process::v2;
static_assert(BOOST_PROCESS_V2_PIDFD_OPEN);

// A Boost.Process initialiser. Take care: Boost silently skips a hook whose signature is wrong.
struct KeepDescriptors {
  const std::vector<int>& fds;
  bool new_session;

  bp::error_code on_setup(bp::posix::default_launcher& launcher, const bp::filesystem::path&,
                          const char* const*&) const {
    static constexpr const char* kNoVariables[] = {nullptr};
    launcher.env = kNoVariables;
    for (const int fd : fds) {
      if (fd >= 0) launcher.fd_whitelist.push_back(fd);
    }
    return {};
  }

  // Runs in the child, in the host's memory.
  bp::error_code on_exec_setup(bp::posix::default_launcher&, const bp::filesystem::path&,
                               const char* const*&) const {
    new_session ? setsid() : setpgid(0, 0);
    for (const int fd : fds) {
      if (fd >= 0) fcntl(fd, F_SETFD, 0);
    }
    return {};
  }
};

}  // namespace

absl::StatusOr<pid_t> SpawnHelper(const std::string& program, const std::vector<std::string>& args,
                                  const std::vector<int>& fds, bool new_session) {
  // Block all signals: a handler of the host's must not run in the child, which shares its memory.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const absl::Cleanup restore = [&] { pthread_sigmask(SIG_SETMASK, &previous, nullptr); };
  const ScopedSpawn spawning;

  // vfork, because fork takes time in proportion to the host's memory.
  bp::posix::vfork_launcher launcher;
  bp::error_code error;
  try {
    boost::asio::io_context context;
    launcher(context, error, program, args, KeepDescriptors{fds, new_session}).detach();
  } catch (const boost::system::system_error& thrown) {
    // If pidfd_open is refused, Boost throws although the child is running. We need no pidfd.
    if (launcher.pid <= 0 && !error) error = thrown.code();
  }
  if (error) return SystemError(ServiceError::SPAWN, "run " + program, error.value());
  return launcher.pid;
}

}  // namespace spotter::internal
