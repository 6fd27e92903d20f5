#include "supervisor/error/signals.h"

#include <csignal>

#include "absl/strings/str_cat.h"

namespace spotter::internal {
namespace {

constexpr SignalInfo kSignals[] = {
    {SIGABRT, "SIGABRT", "Aborted", true},
    {SIGBUS, "SIGBUS", "Bus error", true},
    {SIGFPE, "SIGFPE", "Floating point exception", true},
    {SIGILL, "SIGILL", "Illegal instruction", true},
    {SIGPIPE, "SIGPIPE", "Broken pipe", true},
    {SIGSEGV, "SIGSEGV", "Segmentation fault", true},
    {SIGSYS, "SIGSYS", "Bad system call", true},
    {SIGTRAP, "SIGTRAP", "Trace/breakpoint trap", true},
    {SIGALRM, "SIGALRM", "Alarm clock", false},
    {SIGHUP, "SIGHUP", "Hangup", false},
    {SIGINT, "SIGINT", "Interrupt", false},
    {SIGKILL, "SIGKILL", "Killed", false},
    {SIGQUIT, "SIGQUIT", "Quit", false},
    {SIGTERM, "SIGTERM", "Terminated", false},
    {SIGUSR1, "SIGUSR1", "User defined signal 1", false},
    {SIGUSR2, "SIGUSR2", "User defined signal 2", false},
    {SIGXCPU, "SIGXCPU", "CPU time limit exceeded", false},
    {SIGXFSZ, "SIGXFSZ", "File size limit exceeded", false},
};

}  // namespace

const SignalInfo* FindSignal(int number) {
  for (const SignalInfo& info : kSignals) {
    if (info.number == number) return &info;
  }
  return nullptr;
}

std::string SignalName(int signal) {
  const SignalInfo* info = FindSignal(signal);
  return info ? std::string(info->name) : absl::StrCat("SIG", signal);
}

}  // namespace spotter::internal
