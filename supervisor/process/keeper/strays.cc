#include "supervisor/process/keeper/strays.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <optional>

namespace spotter::internal {

Strays::Strays(bool owns_session)
    : is_subreaper_(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0), owns_session_(owns_session) {}

void Strays::Note() {
  if (is_subreaper_ || !HasOwnProc()) return;
  for (const pid_t pid : ListDescendants(getpid())) {
    if (const std::optional<ProcessEntry> entry = ReadProcess(pid)) noted_.push_back(*entry);
  }
}

void Strays::Kill() {
  if (is_subreaper_) return;
  const auto has_ended = [](const ProcessEntry& then) {
    const std::optional<ProcessEntry> now = ReadProcess(then.pid);
    return !now || now->start_time != then.start_time || now->state == 'Z';
  };
  // No event reports the end of a process that is not our child, so pause between the passes.
  for (int passes_left = 1000; passes_left > 0; --passes_left, usleep(1000)) {
    std::erase_if(noted_, has_ended);
    for (const ProcessEntry& stray : noted_) kill(stray.pid, SIGKILL);
    const bool in_session = owns_session_ && KillSessionOnce(getsid(0), /*spared=*/getppid());
    if (!in_session && noted_.empty()) return;
  }
}

}  // namespace spotter::internal
