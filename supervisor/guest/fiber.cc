// This file is built without sanitizers, because switching stacks would corrupt their records of
// calls and returns. It reports each switch to them instead, if the program has them.

#include "supervisor/guest/fiber.h"

#include <sys/mman.h>

#include <cstddef>
#include <utility>

#include <boost/context/fiber.hpp>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** save, const void* bottom, size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** bottom, size_t* size);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace spotter::internal {
namespace {

namespace context = boost::context;

// Only the pages that are touched cost memory.
constexpr size_t kStackBytes = size_t{1} << 20;
constexpr size_t kGuardBytes = size_t{64} << 10;

// A Boost.Context stack allocator, for a stack that its Fiber owns.
struct MappedStack {
  char* base;

  // NOLINTBEGIN(readability-identifier-naming)
  context::stack_context allocate() const { return {kStackBytes, base + kStackBytes}; }
  void deallocate(context::stack_context&) const {}
  // NOLINTEND(readability-identifier-naming)
};

// The saved state of one side of a switch: either the fiber, or the code that resumed it.
struct Side {
  context::fiber context;
  const void* stack = nullptr;
  size_t stack_bytes = 0;
  void* asan_state = nullptr;
  void* tsan_state = nullptr;
};

// Tells the sanitizers of a switch to `other`. `self` is null if this side will never run again.
void StartSwitch(Side* self, const Side& other) {
  if (__sanitizer_start_switch_fiber) {
    __sanitizer_start_switch_fiber(self ? &self->asan_state : nullptr, other.stack,
                                   other.stack_bytes);
  }
  if (__tsan_switch_to_fiber) __tsan_switch_to_fiber(other.tsan_state, 0);
}

void FinishSwitch(const Side& self, Side& other) {
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(self.asan_state, &other.stack, &other.stack_bytes);
}

void Switch(Side& self, Side& other) {
  StartSwitch(&self, other);
  other.context = std::move(other.context).resume();
  FinishSwitch(self, other);
}

}  // namespace

struct Fiber::State {
  context::fiber Main(context::fiber resumer) {
    outside.context = std::move(resumer);
    FinishSwitch(inside, outside);
    std::exchange(body, nullptr)();
    StartSwitch(nullptr, outside);
    return std::move(outside.context);
  }

  char* mapping = nullptr;
  Side inside;
  Side outside;
  absl::AnyInvocable<void()> body;
};

std::unique_ptr<Fiber> Fiber::Create() {
  void* mapping = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  mprotect(mapping, kGuardBytes, PROT_NONE);
  auto state = std::make_unique<State>();
  state->mapping = static_cast<char*>(mapping);
  state->inside = {.stack = mapping,
                   .stack_bytes = kStackBytes,
                   .tsan_state = __tsan_create_fiber ? __tsan_create_fiber(0) : nullptr};
  return std::unique_ptr<Fiber>(new Fiber(std::move(state)));
}

Fiber::Fiber(std::unique_ptr<State> state) : state_(std::move(state)) {}

Fiber::~Fiber() {
  munmap(state_->mapping, kStackBytes);
  if (__tsan_destroy_fiber) __tsan_destroy_fiber(state_->inside.tsan_state);
}

void Fiber::Assign(absl::AnyInvocable<void()> body) { state_->body = std::move(body); }

bool Fiber::Resume() {
  // Each function gets a new context. A context that was kept would hold addresses of its last
  // thread's variables, and so could not move to another thread.
  if (!state_->inside.context) {
    state_->inside.asan_state = nullptr;
    state_->inside.context = {
        std::allocator_arg, MappedStack{state_->mapping},
        [self = state_.get()](context::fiber&& resumer) { return self->Main(std::move(resumer)); }};
  }
  if (__tsan_get_current_fiber) state_->outside.tsan_state = __tsan_get_current_fiber();
  Switch(state_->outside, state_->inside);
  return !state_->inside.context;
}

void Fiber::Yield() { Switch(state_->inside, state_->outside); }

}  // namespace spotter::internal
