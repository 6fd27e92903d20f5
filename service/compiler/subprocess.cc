#include "service/compiler/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/io.h"
#include "base/pidfd.h"
#include "base/shortage.h"
#include "base/status_macros.h"
#include "base/unique_fd.h"

namespace spotter::compiler {
namespace {

constexpr size_t kMaxOutputBytes = size_t{64} << 20;

struct Pipe {
  Pipe() {
    if (std::array<int, 2> ends; pipe2(ends.data(), O_CLOEXEC) == 0) {
      ours.Reset(ends[0]);
      theirs.Reset(ends[1]);
    }
  }

  void ReadInto(std::string& text) {
    std::array<char, 16384> chunk;
    const ssize_t count = TEMP_FAILURE_RETRY(read(ours.get(), chunk.data(), chunk.size()));
    if (count <= 0) return ours.Reset();
    if (text.size() < kMaxOutputBytes) text.append(chunk.data(), count);
  }

  UniqueFd ours;
  UniqueFd theirs;
};

// Returns a host fault if one of the paths has gone. Empty ones are skipped.
absl::Status CheckPresent(const std::vector<Path>& paths) {
  for (const Path& path : paths) {
    if (!path.empty() && access(path.c_str(), F_OK) != 0)
      return HostFault("use " + path.string(), ENOENT);
  }
  return absl::OkStatus();
}

// Returns the host fault that spoiled a command, or OK if the outcome is the command's own.
absl::Status FindHostFault(const Command& command, const Outcome& outcome) {
  // Check the inputs even after a success: a compiler may have used another header of the same
  // name in place of a lost one.
  RETURN_IF_ERROR(CheckPresent(command.inputs));
  if (outcome.succeeded() || outcome.timed_out) return absl::OkStatus();
  // A benchmark's own words count only if the disk really is full. Its loader's words always count.
  if (const std::optional<Shortage> shortage = FindShortage(outcome.err);
      shortage && (!command.is_benchmark || IsFull(command.scratch) ||
                   absl::StrContains(shortage->line, "error while loading shared libraries"))) {
    return HostFault(shortage->line);
  }
  RETURN_IF_ERROR(CheckPresent({command.scratch, command.directory / command.words.front()}));
  if (command.is_benchmark)
    return IsFull(command.scratch) ? HostFault("run the benchmark", ENOSPC) : absl::OkStatus();

  // When a program that a driver runs cannot start, the driver exits with 1, as for a bad source.
  for (const char* wording : {
           R"(fatal error: cannot execute '(?:.*[/-])?(?:cc1|cc1plus|as)')",  // Current GCC.
           R"(error trying to exec '(?:.*[/-])?(?:cc1|cc1plus|as)')",         // Older GCC.
           "error while loading shared libraries",                            // The loader.
       }) {
    if (std::string line;
        RE2::PartialMatch(outcome.err, absl::StrCat(R"((?m)^([^:\n]+: )", wording, ".*)"), &line)) {
      return HostFault(line);
    }
  }
  // The drivers of GCC and clang survive the kill of a process that they run, and report it.
  constexpr char kChildWasKilled[] =
      "error: Killed signal terminated|execute command: Killed|ld terminated with signal 9";
  if (outcome.signal == SIGKILL || RE2::PartialMatch(outcome.err, kChildWasKilled)) {
    return HostFault(command.words.front() + " was killed (SIGKILL), perhaps for lack of memory");
  }
  // GCC calls a child that passes a limit an internal compiler error.
  std::string limit = outcome.signal == SIGXFSZ   ? "File size"
                      : outcome.signal == SIGXCPU ? "CPU time"
                                                  : "";
  RE2::PartialMatch(outcome.err, "(?:error|command): (File size|CPU time) limit exceeded", &limit);
  if (!limit.empty())
    return HostFault(
        absl::StrCat(command.words.front(), ": ", limit, " limit exceeded. See `ulimit -a`"));
  return absl::OkStatus();
}

// Uses vfork, because fork is slow in a service that has LLVM loaded. If the program cannot be
// executed, the child sets `exec_error` in the memory that it shares with us, and exits.
pid_t Spawn(const Command& command, int out, int err, volatile int& exec_error) {
  std::vector<std::string> variables = {"LC_ALL=C"};
  if (!command.scratch.empty()) variables.push_back("TMPDIR=" + command.scratch.string());
  for (char** next = environ; *next; ++next) {
    if (!absl::StartsWith(*next, "LC_ALL=") &&
        (command.scratch.empty() || !absl::StartsWith(*next, "TMPDIR="))) {
      variables.emplace_back(*next);
    }
  }
  const std::vector<char*> argv = ToArgv(command.words);
  const std::vector<char*> environment = ToArgv(variables);
  const UniqueFd input(open(command.standard_input.c_str(), O_RDONLY | O_CLOEXEC));
  if (!input.valid()) return -1;

  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (pid != 0) return pid;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(input.get(), STDIN_FILENO);
  dup2(out, STDOUT_FILENO);
  dup2(err, STDERR_FILENO);
  if (command.directory.empty() || chdir(command.directory.c_str()) == 0)
    execve(argv[0], argv.data(), environment.data());
  exec_error = errno;
  _exit(127);
}

bool HasEnded(pid_t pid) {
  siginfo_t info = {};
  return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

}  // namespace

absl::Status HostFault(std::string_view what) {
  return absl::ResourceExhaustedError(absl::StrCat(kHostFaultPrefix, what));
}

absl::Status HostFault(std::string_view attempt, int error_number) {
  return HostFault(absl::StrCat("cannot ", attempt, ": ", ErrnoText(error_number)));
}

absl::StatusOr<Scratch> Scratch::Create(const Path& parent) {
  std::string path = parent / "build-XXXXXX";
  if (!mkdtemp(path.data())) return HostFault("create " + path, errno);
  return Scratch(path);
}

Scratch::~Scratch() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

absl::StatusOr<Path> Scratch::Write(const std::string& name, std::string_view contents) const {
  Path path = path_ / name;
  std::error_code error;
  // A directory that has been taken away is not made again, since other files have gone with it.
  if (path.parent_path() != path_ && exists(path_, error))
    create_directories(path.parent_path(), error);
  if (error) return HostFault("create " + path.parent_path().string(), error.value());
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (file.valid() && WriteAll(file.get(), contents)) return path;
  return HostFault("write " + path.string(), errno);
}

absl::StatusOr<std::string> Scratch::Read(const std::string& name) const {
  if (std::optional<std::string> contents = ReadFile(path_ / name)) return *std::move(contents);
  return HostFault("read " + (path_ / name).string(), errno);
}

std::string Outcome::Ending() const {
  if (timed_out) return absl::StrCat("did not finish in ", absl::FormatDuration(took));
  return exit_code ? absl::StrCat("exited with code ", *exit_code)
                   : absl::StrCat("ended by signal ", signal);
}

absl::StatusOr<Outcome> Run(const Command& command) {
  Pipe out;
  Pipe err;
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] { return absl::FromChrono(std::chrono::steady_clock::now() - start); };
  volatile int exec_error = 0;
  const pid_t pid = out.ours.valid() && err.ours.valid()
                        ? Spawn(command, out.theirs.get(), err.theirs.get(), exec_error)
                        : -1;
  if (pid < 0) return HostFault("start " + command.words.front(), errno);
  out.theirs.Reset();
  err.theirs.Reset();

  Outcome outcome;
  const auto pump = [&](int exit_fd, absl::Duration limit) {
    std::array<pollfd, 3> fds{
        {{out.ours.get(), POLLIN}, {err.ours.get(), POLLIN}, {exit_fd, POLLIN}}};
    const timespec timeout =
        absl::ToTimespec(std::clamp(limit, absl::ZeroDuration(), absl::Hours(1)));
    ppoll(fds.data(), fds.size(), &timeout, nullptr);
    if (fds[0].revents) out.ReadInto(outcome.out);
    if (fds[1].revents) err.ReadInto(outcome.err);
  };
  const UniqueFd exit = OpenPidfd(pid);
  while (!HasEnded(pid) && !(outcome.timed_out = elapsed() >= command.timeout)) {
    // Without a pidfd no event reports the child's exit, so check every millisecond.
    pump(exit.get(), exit.valid() ? command.timeout - elapsed() : absl::Milliseconds(1));
  }
  outcome.took = outcome.timed_out ? command.timeout : elapsed();

  // The child is not reaped yet, so its id cannot have been reused. The pipes close when the last
  // of its group dies. The wait is bounded because a process that left the group may hold them.
  kill(-pid, SIGKILL);
  kill(pid, SIGKILL);
  for (const absl::Duration end = elapsed() + absl::Seconds(2);
       (out.ours.valid() || err.ours.valid()) && elapsed() < end;) {
    pump(-1, end - elapsed());
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  if (WIFSIGNALED(status)) outcome.signal = WTERMSIG(status);
  if (WIFEXITED(status) && !outcome.timed_out) outcome.exit_code = WEXITSTATUS(status);
  RETURN_IF_ERROR(FindHostFault(command, outcome));
  if (exec_error == 0) return outcome;
  outcome.err = absl::StrCat("cannot run ", command.words.front(), ": ", ErrnoText(exec_error));
  if (FindShortage(outcome.err)) return HostFault(outcome.err);
  if (command.is_benchmark) return absl::FailedPreconditionError(outcome.err);
  return outcome;
}

std::optional<std::string> FindProgram(const std::string& name) {
  const char* variable = getenv("PATH");
  const std::string search = absl::StrContains(name, '/') ? ""
                             : variable                   ? variable
                                                          : "/usr/local/bin:/usr/bin:/bin";
  for (const std::string_view directory : absl::StrSplit(search, ':')) {
    std::error_code error;
    Path path = std::filesystem::absolute(Path(directory) / name, error);
    if (std::filesystem::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0)
      return path;
  }
  return std::nullopt;
}

void ExitWithError(const absl::Status& status) {
  WriteAll(STDERR_FILENO, absl::StrCat(status.message(), "\n"));
  _exit(1);
}

void ExitMissingDependency(std::string_view kind, std::string_view what, std::string_view fix) {
  WriteAll(STDERR_FILENO, absl::StrCat("Missing ", kind, ": ", what, "\nTo fix that: ", fix, "\n"));
  _exit(127);
}

}  // namespace spotter::compiler
