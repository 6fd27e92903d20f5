#include "supervisor/guest/thread.h"

#include <pthread.h>

#include <csignal>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "supervisor/error/errors.h"

namespace spotter::internal {

absl::StatusOr<GuestThread> GuestThread::Start(const char* name, std::function<void()> body) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  // Faults stay unblocked, because a blocked one kills the host without running its crash handler.
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  const absl::Cleanup restore = [&] { pthread_sigmask(SIG_SETMASK, &previous, nullptr); };
  try {
    std::thread thread(std::move(body));
    pthread_setname_np(thread.native_handle(), name);
    return GuestThread(std::move(thread));
  } catch (const std::system_error& error) {
    return SystemError(ServiceError::NO_PHASE, "start a thread", error.code().value());
  }
}

GuestThread::~GuestThread() {
  if (!thread_.joinable()) return;
  thread_.get_id() == std::this_thread::get_id() ? thread_.detach() : thread_.join();
}

}  // namespace spotter::internal
