#include "supervisor/process/keeper_link.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>
#include <string>
#include <vector>

// Our headers predate pidfd_open. Without this definition Boost would wait by SIGCHLD, and would
// replace the host's handler at every spawn.
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/process/v2/posix/vfork_launcher.hpp>
#include <boost/process/v2/process.hpp>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/pass_fd.h"
#include "base/process_table.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/fork.h"
#include "supervisor/process/paths.h"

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

// Starts `program` in a new process group, with every signal blocked and no variables. It keeps
// `fds` under their own numbers, and negative ones are skipped. The caller must reap it.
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
    // Asio opens its own descriptors on first use, which this forces. If that failed during the
    // launch, Boost would leak the child's pidfd.
    const boost::asio::posix::stream_descriptor first_use(context);
    launcher(context, error, program, args, KeepDescriptors{fds, new_session}).detach();
  } catch (const boost::system::system_error& thrown) {
    // If pidfd_open is refused, Boost throws although the child is running. We need no pidfd.
    if (launcher.pid <= 0 && !error) error = thrown.code();
  }
  if (error) return SystemError(ServiceError::SPAWN, "run " + program, error.value());
  return launcher.pid;
}

}  // namespace

struct KeeperLink::Unreaped {
  std::mutex mutex;
  std::vector<Identity> keepers;
};

KeeperLink::Identity KeeperLink::Identity::Of(pid_t pid) {
  const std::optional<ProcessEntry> entry = ReadProcess(pid);
  return {pid, entry ? std::optional(entry->start_time) : std::nullopt};
}

bool KeeperLink::Identity::Reused() const {
  const std::optional<ProcessEntry> entry = ReadProcess(pid);
  return entry && start_time && entry->start_time != start_time;
}

bool KeeperLink::Identity::Reap(int wait_flags) const {
  // ECHILD is no failure: the host may ignore SIGCHLD, or reap every child itself.
  return Reused() || TEMP_FAILURE_RETRY(waitpid(pid, nullptr, wait_flags)) != 0;
}

absl::StatusOr<KeeperLink> KeeperLink::Spawn(KeeperRequest& request) {
  {
    auto& unreaped = PerProcess<Unreaped>();
    const std::scoped_lock lock(unreaped.mutex);
    std::erase_if(unreaped.keepers, [](const Identity& keeper) { return keeper.Reap(WNOHANG); });
  }
  const std::string program = HelperPath("spotter-keeper");
  if (access(program.c_str(), X_OK) != 0) {
    return ToStatus(NewError(
        ServiceError::SPAWN, ServiceError::PROGRAM_NOT_FOUND,
        absl::StrCat("Spotter's own helper ", program, " is missing"),
        "Install Spotter again, or set SPOTTER_LIBEXEC to the directory that holds its helpers."));
  }
  ASSIGN_OR_RETURN(auto sockets, HostFd::SocketPair(ServiceError::SPAWN));
  const int theirs = sockets.second.get();
  std::vector<int> fds = {theirs};
  for (const int* fd : request.descriptors()) fds.push_back(*fd);
  ASSIGN_OR_RETURN(const pid_t pid,
                   SpawnHelper(program, {absl::StrCat(getpid()), absl::StrCat(theirs)}, fds,
                               /*new_session=*/request.process_group == 0));
  return KeeperLink(std::move(sockets.first), Identity::Of(pid));
}

absl::StatusOr<KeeperLink> KeeperLink::SpawnThrough(int to_template, const Deadline& deadline) {
  ASSIGN_OR_RETURN(auto sockets, HostFd::SocketPair(ServiceError::SPAWN));
  const bool asked = SendFd(to_template, sockets.second.get(), MSG_DONTWAIT);
  sockets.second.Close();
  KeeperLink link(std::move(sockets.first), {});
  pid_t pid = 0;
  if (!asked || !link.Receive(&pid, sizeof pid, deadline)) {
    if (deadline.cancelled()) return CancelledError(ServiceError::SPAWN, "the start was cancelled");
    return ToStatus(NewError(ServiceError::SPAWN, ServiceError::KILLED,
                             "the service's template did not fork a service",
                             "It has been killed or suspended, or is at its limit of processes."));
  }
  // An id from another PID namespace would name a stranger, whose session KillSession() would kill.
  if (HasOwnProc() && ReadProcess(pid).value_or(ProcessEntry()).name != "spotter-keeper") {
    return ToStatus(NewError(ServiceError::SPAWN, ServiceError::KILLED,
                             "the keeper of a template's service has died, or cannot be seen",
                             "A template must run in the same PID namespace as its host."));
  }
  link.keeper_ = Identity::Of(pid);
  return link;
}

bool KeeperLink::SendDescriptor(int descriptor, const Deadline& deadline) const {
  return WaitFor(fd(), POLLOUT, deadline) == Wake::kReady && SendFd(fd(), descriptor, MSG_DONTWAIT);
}

bool KeeperLink::Send(std::string_view bytes, const Deadline& deadline) const {
  while (!bytes.empty()) {
    if (WaitFor(fd(), POLLOUT, deadline) != Wake::kReady) return false;
    const ssize_t count = send(fd(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

bool KeeperLink::Receive(void* data, size_t size, const Deadline& deadline) const {
  for (size_t done = 0; done < size;) {
    if (WaitFor(fd(), POLLIN, deadline) != Wake::kReady) return false;
    const ssize_t count = recv(fd(), static_cast<char*>(data) + done, size - done, MSG_DONTWAIT);
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

bool KeeperLink::WasKilled() const {
  // The socket hangs up when the keeper exits, so the waitid() that follows is brief.
  if (WaitFor(fd(), POLLRDHUP, Deadline(absl::ZeroDuration())) != Wake::kReady || keeper_.Reused())
    return false;
  siginfo_t ending = {};
  TEMP_FAILURE_RETRY(waitid(P_PID, keeper_.pid, &ending, WEXITED | WNOWAIT));
  return ending.si_code == CLD_KILLED && ending.si_status == SIGKILL;
}

bool KeeperLink::AwaitNextMilestone(const Deadline& deadline) const {
  char milestone = 0;
  Receive(&milestone, 1, deadline);
  if (WaitFor(fd(), POLLIN, deadline) != Wake::kReady) return false;
  // End of file means that the keeper was killed first, and so may have left orphans.
  if (recv(fd(), &milestone, 1, MSG_PEEK | MSG_DONTWAIT) <= 0) KillSession(deadline);
  return true;
}

bool KeeperLink::Join(const Deadline& deadline) const {
  Send(AsBytes(StopCommand()), Deadline(absl::ZeroDuration()));
  // The socket reaches end of file when the keeper exits, so the waitpid() that follows is brief.
  for (char byte = 0; WaitFor(fd(), POLLIN, deadline) == Wake::kReady;) {
    if (recv(fd(), &byte, 1, MSG_DONTWAIT) <= 0) return keeper_.Reap(0);
  }
  shutdown(fd(), SHUT_RDWR);
  auto& unreaped = PerProcess<Unreaped>();
  const std::scoped_lock lock(unreaped.mutex);
  unreaped.keepers.push_back(keeper_);
  return false;
}

void KeeperLink::KillSession(const Deadline& deadline) const {
  // A session's id is not reused while it has members.
  if (keeper_.Reused()) return;
  // No descriptor reports the end of an orphan, so pause between the passes.
  while (KillSessionOnce(keeper_.pid) && deadline.remaining() > absl::ZeroDuration())
    WaitForAny({}, Deadline(absl::Milliseconds(1)));
}

}  // namespace spotter::internal
