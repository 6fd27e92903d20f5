// What the library does as it is loaded.

#include <fcntl.h>
#include <unistd.h>

#include "supervisor/report/capture/capture.h"

// Null unless the program is Python.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] int PySys_AddAuditHook(
    int (*hook)(const char*, void*, void*), void* data);

namespace spotter::capture {
namespace {

// A traceback in the output may have been printed and survived. This event tells.
int OnPythonEvent(const char* event, void*, void*) {
  if (std::strcmp(event, "sys.excepthook") == 0)
    Open(Text(WorkingDirectory()).Add(kPythonGaveUpFile), O_CREAT);
  return 0;
}

[[gnu::constructor]] void Load() {
  TakeVariables();
  if (WorkingDirectory().size() == 0) return;
  EnsureSignalStack();
  InstallHandlers();
  if (PySys_AddAuditHook) PySys_AddAuditHook(OnPythonEvent, nullptr);
  Write(Open(Text(WorkingDirectory()).Add(kProcessesFile), O_CREAT | O_APPEND),
        Text().AddNumber(getpid()).Add(PySys_AddAuditHook ? " 1\n" : " 0\n"));
}

}  // namespace
}  // namespace spotter::capture
