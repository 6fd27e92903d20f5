// A signal stack belongs to one thread, so every new thread is given one.

#include <pthread.h>
#include <sys/mman.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "supervisor/report/capture/capture.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __asan_init();

namespace spotter::capture {
namespace {

// ASan sets up its threads' signal stacks itself, and frees whichever it finds.
bool HasAsan() { return __asan_init; }

// A stack costs no memory until a signal arrives. The program's own SA_ONSTACK handlers use it too.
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

struct Start {
  void* (*routine)(void*);
  void* argument;
};

void* RunThread(void* data) {
  const Start start = *static_cast<Start*>(data);
  std::free(data);
  EnsureSignalStack();
  return start.routine(start.argument);
}

}  // namespace

void EnsureSignalStack() {
  stack_t stack = {};
  if (HasAsan() || sigaltstack(nullptr, &stack) != 0 || !(stack.ss_flags & SS_DISABLE)) return;
  void* memory = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return;
  pthread_once(&key_once, [] { pthread_key_create(&stack_key, FreeSignalStack); });
  pthread_setspecific(stack_key, memory);
  stack = {.ss_sp = memory, .ss_size = kStackBytes};
  sigaltstack(&stack, nullptr);
}

// NOLINTNEXTLINE(readability-identifier-naming)
SPOTTER_INTERPOSE int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                     void* (*routine)(void*), void* argument) noexcept {
  auto* const next = SPOTTER_NEXT(pthread_create);
  if (HasAsan()) return next(thread, attributes, routine, argument);
  auto* start = static_cast<Start*>(std::malloc(sizeof(Start)));
  if (!start) return EAGAIN;
  *start = {routine, argument};
  const int error = next(thread, attributes, RunThread, start);
  if (error != 0) std::free(start);
  return error;
}

}  // namespace spotter::capture
