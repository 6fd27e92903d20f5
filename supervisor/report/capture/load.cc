// What the library does as it is loaded.

#include <fcntl.h>
#include <unistd.h>

#include "supervisor/report/capture/capture.h"

namespace spotter::capture {
namespace {

// The id of this process, if it is listed. A forked child has another id, and so is not.
constinit pid_t listed = 0;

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
  listed = getpid();
  Write(list, Text().AddNumber(listed).Add(IsPython() ? " 1\n" : " 0\n"));
  RecordLimits();
  if (IsPython()) WatchPython();
}

}  // namespace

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
