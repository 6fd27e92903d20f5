// The contract in request.h. The numbered tests are the races that such a contract is known to
// lose. Those that need no process of their own are repeated.

#include <sys/resource.h>

#include <atomic>
#include <barrier>
#include <csignal>
#include <fstream>
#include <future>
#include <latch>
#include <optional>
#include <stdexcept>
#include <thread>

#include "supervisor/guest/wait.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

using StepOr = absl::StatusOr<StepResult>;

// For the cheap tests and for those that kill a service. REQUEST_REPEATS sets both.
int Repeats(int usual) { return CountFromEnvironment("REQUEST_REPEATS", usual); }
constexpr int kCheap = 1000;
constexpr int kCostly = 12;

class RequestTest : public CleanTest {
 protected:
  RequestTest() {
    // So that the threads end with this fixture, and not with some callback.
    Must(root_.ResetAsync().Wait());
  }

  Environment Started(ServiceOptions options = {}) {
    options.crash_reports = false;
    Environment environment =
        Must(Make(FaultySpec({"--fifo=" + fifo_.path()}), options, {.action_space = "long"}));
    Must(environment.Reset());
    return environment;
  }

  // An environment that costs no process.
  Environment Cheap() { return Must(root_.Fork()); }

  // Returns once the service is inside a wait action, which lasts as long as the result.
  std::ofstream Hold() const { return std::ofstream(fifo_.path()); }

  const Fifo fifo_{Path("fifo")};
  Environment root_ = Started();
};

TEST_F(RequestTest, EveryCallHasAnAsynchronousFormAndTheyKeepTheirOrder) {
  Environment environment = std::move(*MakeAsync(FaultySpec()).Wait());
  environment.ResetAsync();
  environment.SendParameterAsync("increment", "2");
  environment.StepAsync("add");
  const Request<Environment> fork = environment.ForkAsync();
  const Request<Environment> apart = environment.ForkIntoOwnProcessAsync();
  environment.MultistepAsync({"add", "add"});
  const Request<double> reward = environment.RewardAsync("down");
  // A blocking call waits its turn.
  EXPECT_EQ(Must(environment.Step("add")).observation.int64_value(), 8);
  EXPECT_TRUE(reward.done());
  EXPECT_EQ(Must(reward.Wait()), -6);
  const Request<Event> count = environment.ObserveAsync("count");
  Must(environment.CloseAsync().Wait());
  EXPECT_EQ(Must(count.Wait()).int64_value(), 8);
  EXPECT_EQ(Must(fork.Wait()->Observe("count")).int64_value(), 2);
  EXPECT_NE(apart.Wait()->pid(), fork.Wait()->pid());
  EXPECT_THAT(ErrorOf(MakeAsync("none-v0").Wait()), Is(ServiceError::USAGE, "none-v0"));
}

TEST_F(RequestTest, CallsOnAServiceRunAtOnce) {
  Service service = std::move(*Service::StartAsync(FaultySpec().program).Wait());
  EXPECT_EQ(Must(service.GetVersionAsync().Wait()).compiler_version(), "faulty 1.0");
  compiler_gym::StartSessionRequest start;
  start.mutable_benchmark()->set_uri("benchmark://a-v0/a");
  start.mutable_benchmark()->mutable_program()->set_contents("");
  std::vector<Request<compiler_gym::StepReply>> meetings;
  for (int i = 0; i < 2; ++i) {
    compiler_gym::StepRequest meet;
    meet.set_session_id(Must(service.StartSessionAsync(start).Wait()).session_id());
    *meet.add_action() = Int64Event(6);
    meetings.push_back(service.StepAsync(meet));
  }
  for (const auto& meeting : meetings) Must(meeting.Wait());
  Must(service.StopAsync().Wait());
  EXPECT_EQ(ErrorOf(service.GetSpacesAsync().Wait()).cause(), ServiceError::CLOSED);
}

TEST_F(RequestTest, StartCanBeCancelled) {
  const Request<Service> start = Service::StartAsync(
      {.command = {"sh", "-c", "cat \"$0\"", fifo_.path()}, .gpu_use = GpuUse::kNever});
  const std::ofstream holding = Hold();
  EXPECT_FALSE(start.WaitFor(absl::Milliseconds(1)));
  start.Cancel();
  EXPECT_EQ(ErrorOf(start.Wait()).cause(), ServiceError::CANCELLED);
}

TEST_F(RequestTest, Race1WhoeverSeesCompletionSeesTheCallbacksWrites) {
  Environment other = Cheap();
  for (int i = 0; i < Repeats(kCheap); ++i) {
    std::latch entered(1);
    std::latch released(1);
    // Plain, so that ThreadSanitizer checks the ordering.
    int written = 0;
    const Request<StepResult> request = root_.StepAsync("noop", [&](StepOr&) {
      entered.count_down();
      released.wait();
      written = 1;
    });
    const std::jthread waiter([&] {
      request.Wait().IgnoreError();
      EXPECT_EQ(written, 1);
    });
    entered.wait();
    EXPECT_FALSE(request.done());
    // A slow callback holds up neither pollers nor other calls.
    Must(other.StepAsync("noop").Wait());
    EXPECT_FALSE(request.WaitFor(absl::Microseconds(1)));
    released.count_down();
    while (!request.done()) std::this_thread::yield();
    EXPECT_EQ(written, 1);
  }
}

TEST_F(RequestTest, Race2CallbackGetsTheFinalStatus) {
  const auto expect = [](Environment& environment, const char* action, ServiceError::Cause cause,
                         const std::function<void(const Request<StepResult>&)>& meanwhile = {}) {
    std::vector<absl::Status> seen;
    const Request<StepResult> request =
        environment.StepAsync(action, [&](StepOr& result) { seen.push_back(result.status()); });
    if (meanwhile) meanwhile(request);
    const absl::Status status = request.Wait().status();
    EXPECT_EQ(GetServiceError(status).cause(), cause) << status;
    EXPECT_THAT(seen, ElementsAre(status));
  };
  for (int i = 0; i < Repeats(2); ++i) {
    Environment environment = Started({.recovery = {.enabled = false}});
    expect(environment, "add", ServiceError::NO_CAUSE);
    expect(environment, "refuse", ServiceError::REJECTED);
    expect(environment, "wait", ServiceError::CANCELLED, [&](const auto& request) {
      const std::ofstream holding = Hold();
      request.Cancel();
      request.Wait().IgnoreError();
    });
    Must(environment.Reset());
    expect(environment, "wait", ServiceError::KILLED,
           [&, pid = environment.pid()](const auto& request) {
             const std::ofstream holding = Hold();
             kill(pid, SIGKILL);
             request.Wait().IgnoreError();
           });
  }
  Environment impatient = Started({.call_timeout = absl::Seconds(2)});
  expect(impatient, "wait", ServiceError::TIMED_OUT);
}

TEST_F(RequestTest, Race3ImmediateCompletionCallsBackOnceWithNoLockHeld) {
  Environment closed = Cheap();
  Must(closed.Close());
  for (int i = 0; i < Repeats(kCheap); ++i) {
    int calls = 0;
    std::mutex submitters;
    std::unique_lock held(submitters);
    const auto count = [&](StepOr&) {
      const std::scoped_lock lock(submitters);
      ++calls;
    };
    const Request<StepResult> empty = root_.MultistepAsync({}, count);
    const Request<StepResult> invalid = root_.StepAsync("nonsense", count);
    const Request<StepResult> late = closed.StepAsync("add", count);
    held.unlock();
    Must(empty.Wait());
    EXPECT_EQ(ErrorOf(invalid.Wait()).cause(), ServiceError::USAGE);
    EXPECT_EQ(ErrorOf(late.Wait()).cause(), ServiceError::CLOSED);
    EXPECT_EQ(calls, 3);
    // This would wait for anything that was left pending.
    Must(root_.Observe("count"));
  }
}

TEST_F(RequestTest, Race4ReplyCancelDeadlineDeathAndShutdownGiveOneCallback) {
  for (int i = 0; i < Repeats(kCostly); ++i) {
    // From a deadline that no reply can meet to one that most do.
    const absl::Duration timeout = absl::Microseconds(20 << i % 12);
    Environment environment =
        Must(Make(FaultySpec(), {.call_timeout = timeout, .crash_reports = false}));
    const pid_t pid = environment.pid();
    std::atomic<int> calls = 0;
    absl::Status seen;
    const Request<Event> request = environment.ResetAsync({}, [&](absl::StatusOr<Event>& result) {
      seen = result.status();
      ++calls;
    });
    std::barrier start(3);
    const auto race = [&](bool takes_part, const std::function<void()>& move) {
      return std::jthread([&start, takes_part, move] {
        start.arrive_and_wait();
        if (takes_part) move();
      });
    };
    {
      const std::jthread canceller = race(i % 2 == 1, [&] { request.Cancel(); });
      const std::jthread killer = race(i % 3 == 1, [&] { kill(pid, SIGKILL); });
      const std::jthread closer = race(i % 5 < 2, [&] { environment.Close().IgnoreError(); });
    }
    const absl::Status status = request.Wait().status();
    environment.Close().IgnoreError();
    EXPECT_EQ(seen, status);
    EXPECT_EQ(calls, 1);
  }
}

TEST_F(RequestTest, Race5HandleMayGoBeforeOrInsideTheCallback) {
  for (int i = 0; i < Repeats(kCheap); ++i) {
    int calls = 0;
    root_.StepAsync("nonsense", [&](StepOr&) { ++calls; });

    std::promise<std::optional<Request<StepResult>>> handle;
    handle.set_value(
        root_.StepAsync("noop", [&, own = handle.get_future()](StepOr& result) mutable {
          own.get().reset();
          calls += result.ok() && result->action_had_no_effect;
        }));
    Must(root_.Observe("count"));
    EXPECT_EQ(calls, 2);
  }
}

TEST_F(RequestTest, Race6CallbackMayDoAnything) {
  Environment other = Cheap();
  for (int i = 0; i < Repeats(kCheap); ++i) {
    auto owner = std::make_unique<Environment>(Cheap());
    std::promise<Request<StepResult>> handle;
    std::shared_future<Request<StepResult>> own = handle.get_future();
    int nested = 0;
    const auto count = [&](StepOr&) { ++nested; };
    handle.set_value(owner->StepAsync("add", [&, own](StepOr& result) {
      const Request<StepResult>& self = own.get();
      EXPECT_FALSE(self.done());
      self.Cancel();
      EXPECT_EQ(&self.Wait(), &result);
      EXPECT_EQ(owner->episode_reward(), 1);
      Must(owner->StepAsync("add", count).Wait());
      Must(other.StepAsync("noop", count).Wait());
      EXPECT_EQ(Must(owner->Observe("count")).int64_value(), 2);
      owner->StepAsync("add", count);
      owner = nullptr;
      EXPECT_EQ(nested, 3);
      throw std::runtime_error("boom");
    }));
    EXPECT_EQ(Must(own.get().Wait()).reward, 1);
  }
  EXPECT_THAT(warnings(), ::testing::Each(EndsWith("callback threw: boom")));
  EXPECT_EQ(std::ssize(warnings()), Repeats(kCheap));
}

// Submits a call that fails at once, from each one's callback.
void Chain(Environment& environment, int left, std::promise<void>& end) {
  if (left == 0) return end.set_value();
  environment.StepAsync("nonsense",
                        [&environment, left, &end](StepOr&) { Chain(environment, left - 1, end); });
}

TEST_F(RequestTest, Race7LongChainsAndCompositesEndOnlyAtTheirEnd) {
  std::promise<void> end;
  Chain(root_, 20'000, end);
  end.get_future().wait();

  // A reset is several calls, and a batch several requests whose first may fail at once.
  Pool pool = Must(Pool::Create(FaultySpec(), {.size = 2}));
  for (int i = 0; i < Repeats(kCheap); ++i) {
    Must(pool[0].ResetAsync().Wait());
    Must(pool[1].ResetAsync().Wait());
    const std::vector<StepOr> results = Must(pool.Step({"nonsense", "add"}));
    EXPECT_EQ(ErrorOf(results[0]).cause(), ServiceError::USAGE);
    EXPECT_EQ(Must(results[1]).observation.int64_value(), 1);
  }
}

TEST_F(RequestTest, Race8NothingRunsOrIsKeptAfterShutdown) {
  for (int i = 0; i < Repeats(kCheap); ++i) {
    Environment environment = Cheap();
    const auto captured = std::make_shared<int>(0);
    std::vector<Request<StepResult>> handles;
    // None of them reaches the service, which a cancellation would cost.
    handles.reserve(4);
    for (int k = 0; k < 4; ++k)
      handles.push_back(environment.StepAsync("nonsense", [captured](StepOr&) { ++*captured; }));
    Must(environment.Close());
    EXPECT_EQ(*captured, 4);
    EXPECT_EQ(captured.use_count(), 1);
    for (const Request<StepResult>& handle : handles) EXPECT_TRUE(handle.done());
  }

  std::optional<Environment> stuck = Started();
  std::vector<ServiceError::Cause> causes;
  const auto note = [&](StepOr& result) { causes.push_back(ErrorOf(result).cause()); };
  stuck->StepAsync("wait", [&, &environment = *stuck](StepOr& result) {
    note(result);
    environment.StepAsync("add", note);
  });
  stuck->StepAsync("add", note);
  const std::ofstream holding = Hold();
  stuck.reset();
  EXPECT_THAT(causes,
              ElementsAre(ServiceError::CANCELLED, ServiceError::CANCELLED, ServiceError::CLOSED));
}

using ThreadlessRequestTest = CleanTest;

TEST_F(ThreadlessRequestTest, CallsBackOnTheCallersThreadWithAFlatStack) {
  Environment environment = Must(Make(FaultySpec()));
  rlimit usual = {};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  std::promise<void> end;
  absl::Status status;
  setrlimit(RLIMIT_NOFILE, &none);
  environment.StepAsync("add", [&](StepOr& result) { status = result.status(); });
  Chain(environment, 20'000, end);
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_EQ(ErrorOf(status).cause(), ServiceError::SYSTEM);
  EXPECT_EQ(end.get_future().wait_for(std::chrono::seconds(0)), std::future_status::ready);
}

TEST(CancellationTest, CancelThatRacesResetLeavesOneState) {
  const std::shared_ptr<Cancellation> cancellation = Must(Cancellation::Create());
  constexpr int kRounds = 20'000;
  std::barrier together(2);
  const std::jthread other([&] {
    for (int round = 0; round < kRounds; ++round) {
      together.arrive_and_wait();
      cancellation->Cancel();
      together.arrive_and_wait();
    }
  });
  int disagreements = 0;
  for (int round = 0; round < kRounds; ++round) {
    together.arrive_and_wait();
    cancellation->Reset();
    together.arrive_and_wait();
    const internal::Wake wake =
        WaitFor(-1, POLLIN, internal::Deadline(absl::ZeroDuration(), cancellation.get()));
    disagreements += (wake == internal::Wake::kCancelled) != cancellation->cancelled();
  }
  EXPECT_EQ(disagreements, 0);
}

}  // namespace
}  // namespace spotter::test
