// A signal stack belongs to one thread, so every new thread is given one.

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "supervisor/report/capture/capture.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __asan_init();

namespace spotter::capture {
namespace {

// ASan sets up its threads' signal stacks itself, and frees whichever it finds.
bool HasAsan() { return __asan_init; }

// A stack costs one page until a signal arrives. The program's own SA_ONSTACK handlers use it too.
constexpr size_t kStackBytes = size_t{256} << 10;

pthread_key_t stack_key;
pthread_once_t key_once = PTHREAD_ONCE_INIT;

void FreeSignalStack(void* memory) {
  stack_t stack = {};
  sigaltstack(nullptr, &stack);
  if (stack.ss_sp == memory) {
    stack.ss_flags = SS_DISABLE;
    if (sigaltstack(&stack, nullptr) != 0) return;
  }
  munmap(memory, kStackBytes);
}

// Returns null if there is no memory.
void* MapSignalStack() {
  pthread_once(&key_once, [] { pthread_key_create(&stack_key, FreeSignalStack); });
  void* memory = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

// The next two functions run on a new thread before Clang's sanitizers have set that thread up. So
// they must call nothing that a sanitizer intercepts, such as sigaltstack() or free().
bool HasSignalStack() {
  stack_t stack = {};
  return syscall(SYS_sigaltstack, nullptr, &stack) != 0 || !(stack.ss_flags & SS_DISABLE);
}

// The thread owns `memory` from now on. A signal stack that another library has set is kept.
void UseSignalStack(void* memory) {
  pthread_setspecific(stack_key, memory);
  const stack_t stack = {.ss_sp = memory, .ss_size = kStackBytes};
  if (!HasSignalStack()) syscall(SYS_sigaltstack, &stack, nullptr);
}

// The function and argument that a new thread runs. pthread_create stores them at the start of that
// thread's signal stack, so that the thread has nothing to free.
struct Start {
  void* (*routine)(void*);
  void* argument;
};

void* RunThread(void* memory) {
  const Start start = *static_cast<Start*>(memory);
  UseSignalStack(memory);
  return start.routine(start.argument);
}

}  // namespace

void EnsureSignalStack() {
  if (HasAsan() || HasSignalStack()) return;
  if (void* memory = MapSignalStack()) UseSignalStack(memory);
}

// NOLINTNEXTLINE(readability-identifier-naming)
SPOTTER_INTERPOSE int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                     void* (*routine)(void*), void* argument) noexcept {
  auto* const next = SPOTTER_NEXT(pthread_create);
  void* memory = HasAsan() ? nullptr : MapSignalStack();
  if (!memory) return next(thread, attributes, routine, argument);
  *static_cast<Start*>(memory) = {routine, argument};
  const int error = next(thread, attributes, RunThread, memory);
  if (error != 0) munmap(memory, kStackBytes);
  return error;
}

}  // namespace spotter::capture
