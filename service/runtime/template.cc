#include "service/runtime/template.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/io.h"
#include "base/pass_fd.h"
#include "base/process_table.h"
#include "base/status_macros.h"
#include "proto/frame_server.h"

namespace spotter::runtime {
namespace {

void CallIfSet(const std::function<void()>& hook) {
  if (hook) hook();
}

// The driver answers CUDA_ERROR_NOT_INITIALIZED until cuInit() has succeeded.
bool HasInitialisedCuda() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!driver) return false;
  auto* count_devices = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
  int count = 0;
  const bool initialised = count_devices && count_devices(&count) == 0;
  dlclose(driver);
  return initialised;
}

std::multiset<std::string> NameOtherThreads() {
  std::multiset<std::string> names;
  for (const int id : internal::ListNumberedEntries("/proc/self/task")) {
    std::string name = ReadFile(absl::StrCat("/proc/self/task/", id, "/comm")).value_or("?\n");
    names.insert(name.substr(0, name.find('\n')));
  }
  std::array<char, 16> own{};
  prctl(PR_GET_NAME, own.data());
  if (const auto found = names.find(own.data()); found != names.end()) names.erase(found);
  return names;
}

// Forks the service, and turns this process into its keeper. Returns only in the service, with its
// end of a socket to that keeper.
UniqueFd ForkUnderKeeper(const std::string& keeper, UniqueFd control, pid_t template_pid) {
  // The keeper must have its session, and be a subreaper, before the service exists.
  setsid();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::array<int, 2> ends = {-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) _exit(1);
  const UniqueFd keepers_end(ends[0]);
  UniqueFd services_end(ends[1]);
  const pid_t service = fork();
  if (service == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return services_end;
  }
  if (service < 0) _exit(1);
  fcntl(control.get(), F_SETFD, 0);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  const std::vector<std::string> words = {keeper, absl::StrCat(template_pid),
                                          absl::StrCat(control.get()), absl::StrCat(service),
                                          absl::StrCat(keepers_end.get())};
  execve(keeper.c_str(), ToArgv(words).data(), ToArgv({}).data());
  _exit(1);
}

// Waits for the keeper to send this service's stdout, stderr, offered socket and directory.
ForkedService TakeOverFrom(const UniqueFd& keeper) {
  const auto receive = [&] {
    UniqueFd fd = ReceiveFd(keeper.get()).value_or(UniqueFd());
    if (!fd.valid()) _exit(1);
    return fd;
  };
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) dup2(receive().get(), output);
  ForkedService service{receive()};
  for (char byte = 0; ReadExactly(keeper.get(), &byte, 1);) service.working_dir += byte;
  // The capture library must write this process's stacks to its own directory from now on.
  if (void* move = dlsym(RTLD_DEFAULT, "SpotterCaptureIn"))
    reinterpret_cast<void (*)(const char*)>(move)(service.working_dir.c_str());
  return service;
}

}  // namespace

std::string FindObstacleToForking(const ServeOptions& options) {
  if (HasInitialisedCuda()) return "it has initialised CUDA, which no forked process can then use";
  if (NameOtherThreads().empty()) return "";
  // Some libraries stop their threads before any fork, as numpy's OpenBLAS does. A trial shows it.
  CallIfSet(options.before_fork);
  const pid_t trial = fork();
  if (trial == 0) _exit(0);
  CallIfSet(options.after_fork_in_template);
  if (trial > 0) waitpid(trial, nullptr, 0);
  // A thread stays listed for a moment after it has been joined, and no event reports its removal.
  std::multiset<std::string> threads = NameOtherThreads();
  for (int looks_left = 200; !threads.empty() && looks_left > 0; --looks_left) {
    usleep(1000);
    threads = NameOtherThreads();
  }
  if (threads.empty()) return "";
  return absl::StrCat("it has started ", threads.size(),
                      threads.size() == 1 ? " thread (" : " threads (",
                      absl::StrJoin(std::set(threads.begin(), threads.end()), ", "),
                      "), which a forked process would lack");
}

absl::StatusOr<ForkedService> ServeAsTemplate(UniqueFd offered, const std::string& keeper,
                                              const ServeOptions& options) {
  // Each service would otherwise print the template's buffered output again.
  std::fflush(nullptr);
  frames::Greeting greeting;
  greeting.set_why_no_template(FindObstacleToForking(options));
  greeting.set_is_template(true);
  RETURN_IF_ERROR(frames::Greet(offered.get(), greeting));

  // The kernel then reaps the keepers as they exit.
  struct sigaction ignore = {};
  struct sigaction on_child = {};
  ignore.sa_handler = SIG_IGN;
  sigaction(SIGCHLD, &ignore, &on_child);
  const pid_t template_pid = getpid();
  while (std::optional<UniqueFd> control = ReceiveFd(offered.get())) {
    CallIfSet(options.before_fork);
    // If the fork fails, the host sees `control` close.
    if (!control->valid() || fork() != 0) {
      CallIfSet(options.after_fork_in_template);
      continue;
    }
    offered.Reset();
    sigaction(SIGCHLD, &on_child, nullptr);
    ForkedService service =
        TakeOverFrom(ForkUnderKeeper(keeper, *std::move(control), template_pid));
    CallIfSet(options.after_fork_in_service);
    return service;
  }
  return absl::CancelledError("the template's host has gone");
}

}  // namespace spotter::runtime
