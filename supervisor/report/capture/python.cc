// The evidence that only a Python program has: its uncaught exception, and its threads' frames.

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>

#include "supervisor/report/capture/capture.h"

// These weak symbols are null unless the program is Python.
// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {
[[gnu::weak]] int PySys_AddAuditHook(int (*hook)(const char*, void*, void*), void* data);
[[gnu::weak]] void* PyTuple_GetItem(void* tuple, ssize_t index);
[[gnu::weak]] const char* PyExceptionClass_Name(void* type);
[[gnu::weak]] void* PyImport_ImportModule(const char* name);
[[gnu::weak]] void* PyObject_CallMethod(void* object, const char* name, const char* format, ...);
[[gnu::weak]] void PyErr_Clear();
[[gnu::weak]] void Py_DecRef(void* object);
[[gnu::weak]] int Py_IsInitialized();
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

namespace spotter::capture {
namespace {

// This signal is never sent. It only names our registration with faulthandler.
constexpr int kRegisteredSignal = 61;

// The signal handler of faulthandler, which prints the calling thread's frames to `frames_fd`.
constinit std::atomic<sighandler_t> print_frames = nullptr;
// This descriptor is open only while frames are printed. Programs seldom reach its number.
constinit int frames_fd = -1;

// Python offers no function that reads frames safely in a signal handler. The handler that
// faulthandler.register() installs does that, so take its address, and then uninstall it.
void BorrowFaulthandler() {
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  frames_fd = static_cast<int>(std::min<rlim_t>(files.rlim_cur, 16384)) - 1;
  struct sigaction original = {};
  sigaction(kRegisteredSignal, nullptr, &original);
  void* module = PyImport_ImportModule("faulthandler");
  void* result = module ? PyObject_CallMethod(module, "register", "iii", kRegisteredSignal,
                                              frames_fd, /*all_threads=*/0)
                        : nullptr;
  if (struct sigaction installed = {};
      result && sigaction(kRegisteredSignal, &original, &installed) == 0) {
    print_frames = installed.sa_handler;
  }
  PyErr_Clear();
  Py_DecRef(result);
  Py_DecRef(module);
}

int OnPythonEvent(const char* event, void* arguments, void*) {
  static constinit std::atomic_flag borrowed;
  if (std::strcmp(event, "exec") == 0 && Py_IsInitialized() && !borrowed.test_and_set())
    BorrowFaulthandler();
  // The output may hold many tracebacks. This event tells which one, if any, was fatal.
  if (std::strcmp(event, "sys.excepthook") == 0) {
    Write(Open(Text(WorkingDirectory()).Add(kPythonExceptionFile), O_CREAT | O_TRUNC),
          Text().Add(PyExceptionClass_Name(PyTuple_GetItem(arguments, 1))));
    RecordLimits();
  }
  return 0;
}

}  // namespace

bool IsPython() { return PySys_AddAuditHook; }

void WatchPython() { PySys_AddAuditHook(OnPythonEvent, nullptr); }

void RecordPythonFrames(const Text& path) {
  // The interpreter frees faulthandler's state as it shuts down.
  if (!print_frames || !Py_IsInitialized()) return;
  const UniqueFd file = Open(path, O_CREAT | O_TRUNC);
  // All threads print through one descriptor, so they take turns.
  static constinit std::atomic_flag printing;
  while (printing.test_and_set()) sched_yield();
  // F_DUPFD picks another number if the program has that descriptor open, and so closes nothing.
  if (const UniqueFd copy(fcntl(file.get(), F_DUPFD_CLOEXEC, frames_fd)); copy.get() == frames_fd)
    print_frames.load()(kRegisteredSignal);
  printing.clear();
}

}  // namespace spotter::capture
