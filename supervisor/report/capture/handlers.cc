// The signal handlers. Each replaces only a signal's default action, and sigaction() still reports
// that default, so a program that installs its own handler is not disturbed.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "supervisor/report/capture/capture.h"

namespace spotter::capture {
namespace {

constexpr std::array kFaults = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPIPE, SIGSEGV, SIGSYS, SIGTRAP};

// The process that loaded the library.
constinit pid_t owner = 0;

// The first thread to fail. Its record is the one that counts.
constinit std::atomic<pid_t> dying_thread = 0;
// The program's own SA_RESETHAND handlers, by signal number.
constinit std::array<struct sigaction, NSIG> one_shots{};

auto* NextSigaction() { return SPOTTER_NEXT(sigaction); }

bool IsFault(int signal) { return std::ranges::count(kFaults, signal) > 0; }

// The file for the stack at the time that the program restored the default action for `signal`.
Text DraftPath(int signal) { return Text(WorkingDirectory()).Add(kCrashFile).AddNumber(signal); }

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
  // No event reports that a debugger has attached, so poll. The host kills us if none does.
  while (!IsTraced()) usleep(10'000);
}

void RecordFault(int signal, siginfo_t* info, void* data) {
  const Text path = Text(WorkingDirectory()).Add(kCrashFile);
  // If the program's own handler re-raised the signal, any thread may have received it. The stack
  // that was saved when that handler restored the default action is then the one that crashed.
  const bool passed_on = info->si_code <= 0 && info->si_pid == owner && getpid() == owner;
  if (passed_on && rename(DraftPath(signal).c_str(), path.c_str()) == 0) return;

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
  const bool sent = info->si_code <= 0 && info->si_pid != getpid();
  Record(path, signal, overflow ? kStackOverflow : sent ? kOtherProcess : kOwnFault);
  registers[REG_RIP] = pc;
  registers[REG_RSP] = sp;
}

void OnFault(int signal, siginfo_t* info, void* data) {
  const auto self = static_cast<pid_t>(syscall(SYS_gettid));
  // A child of vfork shares our memory, so it must not set `dying_thread`.
  if (pid_t first = 0; getpid() != owner || dying_thread.compare_exchange_strong(first, self)) {
    RecordFault(signal, info, data);
    AwaitDebugger();
  } else if (first != self) {
    while (true) pause();
  }
  // The signal is delivered again on return, so the exit status and core file show the real fault.
  const struct sigaction default_action = {};
  NextSigaction()(signal, &default_action, nullptr);
  raise(signal);
}

void OnFreeze(int, siginfo_t*, void*) {
  Record(Text(WorkingDirectory()).Add(kThreadFilePrefix).AddNumber(syscall(SYS_gettid)), 0,
         kOwnFault);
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

// The crash handlers of glog, LLVM, Python and Rust restore the default action before they re-raise
// the signal. The crashed stack is still below them at that point, so record it.
void NoteDefaultRestored(int signal) {
  // A forked child resets its signals before exec, and may not take the loader's lock.
  if (getpid() != owner || !IsFault(signal)) return;
  const int saved_errno = errno;
  Record(DraftPath(signal), signal, kOwnFault);
  HandleIfDefault(signal, OnFault);
  errno = saved_errno;
}

// Wraps an SA_RESETHAND handler, for which the kernel restores the default without a sigaction().
void OnOneShot(int signal, siginfo_t* info, void* data) {
  NoteDefaultRestored(signal);
  // On x86-64 a handler that takes only the number can be called this way too.
  one_shots[signal].sa_sigaction(signal, info, data);
}

sighandler_t SetHandler(int signal, sighandler_t handler, int flags) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  struct sigaction previous = {};
  return sigaction(signal, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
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
  if (!IsFault(signal) && signal != kFreezeSignal) return NextSigaction()(signal, action, previous);
  struct sigaction wanted = {};
  if (action) wanted = *action;
  const bool one_shot = (wanted.sa_flags & SA_RESETHAND) && wanted.sa_handler != SIG_DFL &&
                        wanted.sa_handler != SIG_IGN && getpid() == owner;
  const struct sigaction last_one_shot = one_shots[signal];
  struct sigaction real = wanted;
  if (one_shot) {
    one_shots[signal] = wanted;
    real.sa_sigaction = OnOneShot;
  }
  if (NextSigaction()(signal, action ? &real : nullptr, previous) != 0) return -1;
  if (previous && IsOurs(*previous)) *previous = {};
  if (previous && previous->sa_sigaction == OnOneShot) *previous = last_one_shot;
  if (action && wanted.sa_handler == SIG_DFL) NoteDefaultRestored(signal);
  return 0;
}

SPOTTER_INTERPOSE sighandler_t signal(int signal, sighandler_t handler) noexcept {
  return IsFault(signal) ? SetHandler(signal, handler, SA_RESTART)
                         : SPOTTER_NEXT(signal)(signal, handler);
}

// In strict ISO C mode, glibc's headers turn signal() into this function.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
SPOTTER_INTERPOSE sighandler_t __sysv_signal(int signal, sighandler_t handler) noexcept {
  return SetHandler(signal, handler, static_cast<int>(SA_RESETHAND | SA_NODEFER));
}

// NOLINTEND(readability-identifier-naming)

}  // namespace spotter::capture
