#include "supervisor/guest/fork.h"

#include <pthread.h>
#include <unistd.h>

#include <vector>

namespace spotter::internal {
namespace {

constinit std::atomic<uint64_t> forks = 0;
constinit std::mutex fork_mutex;
constinit thread_local bool spawning = false;

// fork_mutex guards both vectors. They are never destroyed, as other threads may outlive main().
constinit std::vector<bool>* close_on_fork = nullptr;
constinit std::vector<const void*>* abandoned = nullptr;

void BeforeFork() { fork_mutex.lock(); }

void InParent() { fork_mutex.unlock(); }

void InChild() {
  if (!spawning) {
    ++forks;
    for (size_t fd = 0; close_on_fork && fd < close_on_fork->size(); ++fd) {
      if ((*close_on_fork)[fd]) close(static_cast<int>(fd));
      (*close_on_fork)[fd] = false;
    }
  }
  fork_mutex.unlock();
}

void WatchForks() {
  // Unlike a function's static, pthread_once recovers from a fork in mid-initialisation.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(BeforeFork, InParent, InChild); });
}

}  // namespace

ForkMark::ForkMark() : forks_(forks) { WatchForks(); }

bool ForkMark::inherited() const { return forks_ != forks; }

std::unique_lock<std::mutex> HoldOffFork() {
  WatchForks();
  return std::unique_lock(fork_mutex);
}

void SetCloseOnFork(const std::unique_lock<std::mutex>& /*held*/, int fd, bool close) {
  if (!close_on_fork) close_on_fork = new std::vector<bool>;
  if (fd >= std::ssize(*close_on_fork)) close_on_fork->resize(fd + 1);
  (*close_on_fork)[fd] = close;
}

ScopedSpawn::ScopedSpawn() { spawning = true; }

ScopedSpawn::~ScopedSpawn() { spawning = false; }

void Abandon(const void* object) {
  const auto held = HoldOffFork();
  if (!abandoned) abandoned = new std::vector<const void*>;
  abandoned->push_back(object);
}

}  // namespace spotter::internal
