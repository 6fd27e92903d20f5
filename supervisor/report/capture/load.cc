// What the library does as it is loaded.

#include <fcntl.h>
#include <unistd.h>

#include "supervisor/report/capture/capture.h"

namespace spotter::capture {
namespace {

// The id of this process, if it is listed. A forked child has another id, and so is not.
constinit pid_t listed = 0;

// Adds this process to kProcessesFile. Returns false if open() fails with these further `flags`.
bool List(int flags) {
  const UniqueFd list =
      Open(Text(WorkingDirectory()).Add(kProcessesFile), O_CREAT | O_APPEND | flags);
  if (!list.valid()) return false;
  listed = getpid();
  Write(list, Text().AddNumber(listed).Add(IsPython() ? " 1\n" : " 0\n"));
  RecordLimits();
  return true;
}

[[gnu::constructor]] void Load(int argc, char** argv) {
  TakeVariables();
  if (WorkingDirectory().size() == 0) return;
  EnsureSignalStack();
  InstallHandlers();
  // Apart from the first process, one without --working_dir is only a helper, and is not listed.
  const bool in_chain = std::any_of(
      argv, argv + argc, [](const char* word) { return std::strstr(word, kDirectoryFlag); });
  if (List(in_chain ? 0 : O_EXCL) && IsPython()) WatchPython();
}

}  // namespace

// A service that was forked from a template calls this, by name, with its own working directory.
// Services that were built on an older runtime do so too, so the signature must never change.
SPOTTER_INTERPOSE void SpotterCaptureIn(const char* working_dir) {
  SetWorkingDirectory(working_dir);
  InstallHandlers();
  List(0);
}

bool IsListed() { return listed == getpid(); }

void RecordLimits() {
  if (!IsListed()) return;
  // The file is overwritten in place, because truncating a file makes ext4 flush it at once. A
  // reader ignores whatever is left after the last value.
  const UniqueFd file = Open(Text(WorkingDirectory()).Add(kLimitsFile), O_CREAT);
  Text values;
  for (const auto resource : kRecordedLimits) {
    rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    values.AddNumber(limit.rlim_cur).Add(" ");
  }
  Write(file, values);
}

}  // namespace spotter::capture
