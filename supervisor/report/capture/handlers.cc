// The signal handlers. They stand in for a signal's default action, and the program sees only that
// default: one that installs a handler of its own is never disturbed.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "supervisor/report/capture/capture.h"

namespace spotter::capture {
namespace {

constexpr std::array kFaults = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};

// The process that loaded the library.
constinit pid_t owner = 0;

auto* NextSigaction() { return SPOTTER_NEXT(sigaction); }

bool IsTraced() {
  std::array<char, 1024> status{};
  const UniqueFd file(open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC));
  return read(file.get(), status.data(), status.size() - 1) <= 0 ||
         !std::strstr(status.data(), "TracerPid:\t0\n");
}

void AwaitDebugger() {
  if (DebuggerFifo().size() == 0 || IsTraced()) return;
  // Yama otherwise refuses a debugger that is not our ancestor.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  Write(Open(DebuggerFifo(), O_NONBLOCK), Text().AddNumber(getpid()).Add("\n"));
  // Nothing announces a tracer. The host kills us if none comes.
  while (!IsTraced()) usleep(10'000);
}

void OnFault(int signal, siginfo_t* info, void* data) {
  greg_t* registers = static_cast<ucontext_t*>(data)->uc_mcontext.gregs;
  const greg_t pc = registers[REG_RIP];
  const greg_t sp = registers[REG_RSP];
  const bool bad_access = signal == SIGSEGV && info->si_code > 0;
  const auto address = reinterpret_cast<greg_t>(info->si_addr);

  // A call through a bad pointer cannot be unwound, so start from its caller.
  if (bad_access && address == pc) {
    registers[REG_RIP] = *reinterpret_cast<greg_t*>(sp) - 1;  // NOLINT(performance-no-int-to-ptr)
    registers[REG_RSP] = sp + static_cast<greg_t>(sizeof sp);
  }
  const bool overflow = bad_access && address != pc && address > sp - 4096 && address < sp + 65536;
  Record(Text(WorkingDirectory()).Add(kCrashFile), signal, overflow);
  registers[REG_RIP] = pc;
  registers[REG_RSP] = sp;

  AwaitDebugger();
  // Delivered on return, so the exit status and any core file are those of the real fault.
  const struct sigaction default_action = {};
  NextSigaction()(signal, &default_action, nullptr);
  raise(signal);
}

void OnFreeze(int, siginfo_t*, void*) {
  Record(Text(WorkingDirectory()).Add(kThreadFilePrefix).AddNumber(syscall(SYS_gettid)), 0, false);
  Write(Open(Text(WorkingDirectory()).Add(kDoneFifo), O_NONBLOCK), Text().Add("!"));
  while (true) pause();
}

bool IsOurs(const struct sigaction& action) {
  return action.sa_sigaction == OnFault || action.sa_sigaction == OnFreeze;
}

void HandleIfDefault(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action = {};
  if (NextSigaction()(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  NextSigaction()(signal, &action, nullptr);
}

// The crash handlers of glog, LLVM, Python and Rust all restore the default action as they give
// up, and are then still on the stack that crashed. Anyone else who restores it gets ours back.
void NoteDefaultRestored(int signal) {
  // A forked child resets its signals before exec, and may not take the loader's lock.
  if (getpid() != owner || std::ranges::count(kFaults, signal) == 0) return;
  const int saved_errno = errno;
  if (Record(Text(WorkingDirectory()).Add(kCrashFile), 0, false)) {
    AwaitDebugger();
  } else {
    HandleIfDefault(signal, OnFault);
  }
  errno = saved_errno;
}

}  // namespace

void InstallHandlers() {
  owner = getpid();
  for (const int signal : kFaults) HandleIfDefault(signal, OnFault);
  HandleIfDefault(kFreezeSignal, OnFreeze);
}

// NOLINTBEGIN(readability-identifier-naming)

SPOTTER_INTERPOSE int sigaction(int signal, const struct sigaction* action,
                                struct sigaction* previous) noexcept {
  const bool to_default = action && action->sa_handler == SIG_DFL;
  if (NextSigaction()(signal, action, previous) != 0) return -1;
  if (previous && IsOurs(*previous)) *previous = {};
  if (to_default) NoteDefaultRestored(signal);
  return 0;
}

SPOTTER_INTERPOSE sighandler_t signal(int signal, sighandler_t handler) noexcept {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  if (signal != kFreezeSignal && std::ranges::count(kFaults, signal) == 0)
    return SPOTTER_NEXT(signal)(signal, handler);
  struct sigaction previous = {};
  return sigaction(signal, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}

// NOLINTEND(readability-identifier-naming)

}  // namespace spotter::capture
