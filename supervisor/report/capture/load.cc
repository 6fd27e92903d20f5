// What the library does as it is loaded.

#include <fcntl.h>
#include <unistd.h>

#include "supervisor/report/capture/capture.h"

// These weak symbols are null unless the program is Python.
// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {
[[gnu::weak]] int PySys_AddAuditHook(int (*hook)(const char*, void*, void*), void* data);
[[gnu::weak]] void* PyTuple_GetItem(void* tuple, ssize_t index);
[[gnu::weak]] const char* PyExceptionClass_Name(void* type);
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

namespace spotter::capture {
namespace {

// The output may hold many tracebacks. This event tells which one, if any, was fatal.
int OnPythonEvent(const char* event, void* arguments, void*) {
  if (std::strcmp(event, "sys.excepthook") != 0) return 0;
  Write(Open(Text(WorkingDirectory()).Add(kPythonExceptionFile), O_CREAT | O_TRUNC),
        Text().Add(PyExceptionClass_Name(PyTuple_GetItem(arguments, 1))));
  return 0;
}

[[gnu::constructor]] void Load(int argc, char** argv) {
  TakeVariables();
  if (WorkingDirectory().size() == 0) return;
  EnsureSignalStack();
  InstallHandlers();
  // Apart from the first process, one without --working_dir is only a helper, and is not listed.
  const bool in_chain = std::any_of(
      argv, argv + argc, [](const char* word) { return std::strstr(word, kDirectoryFlag); });
  const UniqueFd list = Open(Text(WorkingDirectory()).Add(kProcessesFile),
                             O_CREAT | O_APPEND | (in_chain ? 0 : O_EXCL));
  if (!list.valid()) return;
  Write(list, Text().AddNumber(getpid()).Add(PySys_AddAuditHook ? " 1\n" : " 0\n"));
  if (PySys_AddAuditHook) PySys_AddAuditHook(OnPythonEvent, nullptr);
}

}  // namespace
}  // namespace spotter::capture
