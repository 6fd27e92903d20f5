// Keeps the library sound in a host that forks without exec, as Python's multiprocessing does.
//
// The child closes the descriptors that it inherited from us, and from then on treats every
// object that the parent made as dead. It never waits for a lock that a parent's thread held.

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace spotter::internal {

// Remembers which process created the mark.
class ForkMark {
 public:
  ForkMark();
  // Async-signal-safe.
  bool inherited() const;

 private:
  uint64_t forks_;
};

// Guards state that a child keeps, by holding off fork(). Never block while holding it.
std::unique_lock<std::mutex> HoldOffFork();

// Chooses whether a forked child closes `fd`. The argument proves that HoldOffFork() is held.
void SetCloseOnFork(const std::unique_lock<std::mutex>& held, int fd, bool close);

// While one exists, a fork by this thread is one of our own spawns and keeps its descriptors.
// It matters where vfork is really fork, as under ThreadSanitizer.
class ScopedSpawn {
 public:
  ScopedSpawn();
  ScopedSpawn(const ScopedSpawn&) = delete;
  ScopedSpawn& operator=(const ScopedSpawn&) = delete;
  ~ScopedSpawn();
};

// Keeps `object` allocated for good, where a leak checker can see it. For inherited objects,
// which another thread may have been changing at the moment of the fork.
void Abandon(const void* object);

template <typename T>
struct DeleteUnlessInherited {
  void operator()(T* object) const { mark.inherited() ? Abandon(object) : delete object; }

  ForkMark mark;
};

// Owns an object in the process that made it. A forked child abandons the object instead.
template <typename T>
using ForkSafePtr = std::unique_ptr<T, DeleteUnlessInherited<T>>;

// This process's T, made on first use and never destroyed. A forked child gets a fresh one.
template <typename T>
T& PerProcess() {
  struct Slot {
    ForkMark mark;
    T value;
  };
  static std::atomic<Slot*> current = nullptr;
  Slot* slot = current.load();
  if (slot && !slot->mark.inherited()) return slot->value;
  auto fresh = std::make_unique<Slot>();
  if (!current.compare_exchange_strong(slot, fresh.get())) return slot->value;
  if (slot) Abandon(slot);
  return fresh.release()->value;
}

}  // namespace spotter::internal
