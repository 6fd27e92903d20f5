#include <sched.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

using ::testing::SizeIs;

class PoolTest : public CleanTest {
 protected:
  Pool Started(const PoolOptions& options, const ServiceOptions& service = {}) {
    Pool pool = Must(Pool::Create(FaultySpec({"--fifo=" + Path("fifo")}), options, service,
                                  {.action_space = "long"}));
    for (const absl::StatusOr<Event>& first : Must(pool.Reset())) Must(first.status());
    return pool;
  }

  // The services that are running now.
  std::set<pid_t> Services() const {
    std::set<pid_t> pids;
    for (const std::string& name : WorkingDirectories())
      pids.insert(std::stoi(Must(ReadFile(Path("tmp/" + name + "/pid.txt")))));
    return pids;
  }
};

int OurThreads() {
  return static_cast<int>(std::ranges::count_if(ListDirectory("/proc/self/task"), [](auto& id) {
    return ReadFile("/proc/self/task/" + id + "/comm").value_or("").starts_with("spotter-");
  }));
}

TEST_F(PoolTest, FailureBelongsToItsSlot) {
  Pool pool = Started({.size = 4});
  const auto results = Must(pool.Step({"add", "crash", "refuse", "nonsense"}));
  EXPECT_EQ(Must(results[0]).reward, 1);
  EXPECT_EQ(ErrorOf(results[1]).cause(), ServiceError::CRASHED);
  EXPECT_EQ(ErrorOf(results[2]).cause(), ServiceError::REJECTED);
  EXPECT_EQ(ErrorOf(results[3]).cause(), ServiceError::USAGE);
  for (const auto& result : Must(pool.Step({"add", "add", "add", "add"})))
    EXPECT_EQ(Must(result).reward, 1);
}

TEST_F(PoolTest, KillDuringABatchKeepsTheOtherResults) {
  for (const bool recover : {false, true}) {
    Pool pool = Started({.size = 4}, {.recovery = {.enabled = recover}});
    const Fifo fifo(Path("fifo"));
    const std::jthread killer([&, victim = pool[2].pid()] {
      const std::ofstream holding(fifo.path());
      std::filesystem::remove(fifo.path());
      kill(victim, SIGKILL);
      AwaitDeath(victim);
    });
    const auto results = Must(pool.Step({"add", "add", "wait", "add"}));
    for (const int slot : {0, 1, 3}) EXPECT_EQ(Must(results[slot]).reward, 1);
    EXPECT_EQ(GetServiceError(results[2].status()).cause(),
              recover ? ServiceError::NO_CAUSE : ServiceError::KILLED);
  }
}

TEST_F(PoolTest, RecvGivesTheFirstToFinish) {
  Pool pool = Started({.size = 3});
  const Fifo fifo(Path("fifo"));
  Must(pool.Send(0, "wait"));
  Must(pool.Send(2, "add"));
  const std::vector<Pool::Outcome> first = Must(pool.Recv());
  EXPECT_EQ(first.at(0).slot, 2);
  EXPECT_EQ(Must(first[0].result).reward, 1);
  EXPECT_THAT(Must(pool.Recv(1, absl::ZeroDuration())), IsEmpty());

  EXPECT_THAT(ErrorOf(pool.Send(0, "add")), Is(ServiceError::USAGE, "slot 0"));
  EXPECT_THAT(ErrorOf(pool.Send(3, "add")), Is(ServiceError::USAGE, "no slot 3"));
  EXPECT_THAT(ErrorOf(pool.Reset()), Is(ServiceError::USAGE, "slot 0"));
  EXPECT_THAT(ErrorOf(pool.Recv(2)), Is(ServiceError::USAGE, "1 outstanding"));
  EXPECT_THAT(ErrorOf(pool.Step({"add"})), Is(ServiceError::USAGE, "pool of 3"));

  Must(pool.SendReset(2));
  fifo.Write();
  EXPECT_THAT(Must(pool.Recv(2)), SizeIs(2));
  EXPECT_THAT(pool[2].actions(), IsEmpty());
}

TEST_F(PoolTest, StartsInParallelOrNotAtAll) {
  // None gets past the wrapper until all four are in it.
  const std::string wrapper = WriteFile("wrapper", R"sh(#!/bin/bash
cd "${0%/*}"; exec 8<>turnstile
if mkdir 1 || mkdir 2 || mkdir 3; then read -r <&8; else printf '\n\n\n' >&8; fi 2>/dev/null
exec "$@"
)sh");
  const Fifo turnstile(Path("turnstile"));
  const std::fstream holding(turnstile.path());
  EXPECT_EQ(Must(Pool::Create({.program = {{wrapper, Runfile("tests/fakes/faulty_service")}}},
                              {.size = 4}))
                .size(),
            4);

  EXPECT_EQ(ErrorOf(Pool::Create(FaultySpec(), {.size = 2},
                                 {.variables = {{"SPOTTER_CPUS", "1"}}, .resources = {.cpus = 1}}))
                .cause(),
            ServiceError::NO_CAPACITY);
  EXPECT_THAT(ErrorOf(Pool::Create(FaultySpec(), {.size = 0})), Is(ServiceError::USAGE, "from 1"));
}

TEST_F(PoolTest, IsSpreadOverTheGpusAndSharesTheCpus) {
  Pool pool = Must(Pool::Create(Must(FindEnvironment("loop_tool-v0")), {.size = 4},
                                {.variables = FourGpus({{"SPOTTER_CPUS", "2"}})}));
  std::set<std::string> gpus;
  for (int slot = 0; slot < pool.size(); ++slot) {
    gpus.insert(pool[slot].placement().gpus(0));
    EXPECT_EQ(pool[slot].placement().threads(), 1);
    EXPECT_EQ(sched_getscheduler(pool[slot].pid()), sched_getscheduler(0));
  }
  EXPECT_THAT(gpus, SizeIs(4));
}

TEST_F(PoolTest, RunsUnderTheBatchPolicyIfAsked) {
  Pool pool = Must(Pool::Create(FaultySpec(), {.size = 2}, {.resources = {.batch = true}}));
  EXPECT_EQ(sched_getscheduler(pool[1].pid()), SCHED_BATCH);
}

TEST_F(PoolTest, NeverMixesKindsOfDevice) {
  const EnvironmentSpec spec = Must(FindEnvironment("loop_tool-v0"));
  const ServiceOptions one_gpu{.variables = FakeDriver("ready"),
                               .resources = {.exclusive_gpus = true}};
  EXPECT_EQ(ErrorOf(Pool::Create(spec, {.size = 2}, one_gpu)).cause(), ServiceError::NO_CAPACITY);
  EXPECT_EQ(ErrorOf(Pool::Create(spec, {.spares = 1}, one_gpu)).cause(), ServiceError::NO_CAPACITY);
}

TEST_F(PoolTest, CallbackOfASlotMayUseAndDestroyThePool) {
  // So that the threads outlast that callback.
  const Pool other = Started({});
  std::optional<Pool> pool = Started({.size = 2});
  const Request<StepResult> request = (*pool)[0].StepAsync("add", [&](absl::StatusOr<StepResult>&) {
    EXPECT_EQ(Must(Must(pool->Step({"add", "add"}))[0]).observation.int64_value(), 2);
    Must(pool->Send(0, "add"));
    EXPECT_EQ(Must(Must(pool->Recv())[0].result).observation.int64_value(), 3);
    pool.reset();
  });
  Must(request.Wait());
  EXPECT_FALSE(pool);
}

TEST_F(PoolTest, HasTwoThreadsWhateverItsSize) {
  Pool pool = Started({.size = 12});
  for (int slot = 0; slot < pool.size(); ++slot) Must(pool.Send(slot, "hang"));
  EXPECT_EQ(OurThreads(), 2);
  Must(pool.Close());
  EXPECT_THAT(WorkingDirectories(), IsEmpty());
  EXPECT_EQ(ErrorOf(pool.Send(0, "add")).cause(), ServiceError::CLOSED);
  EXPECT_EQ(ErrorOf(pool[0].Step("add")).cause(), ServiceError::CLOSED);
}

TEST_F(PoolTest, RecoversIntoItsSpare) {
  Pool pool = Started({.size = 1, .spares = 1});
  std::set<pid_t> spare = Services();
  spare.erase(pool[0].pid());
  Must(pool[0].Step("add"));
  kill(pool[0].pid(), SIGKILL);
  AwaitDeath(pool[0].pid());
  EXPECT_EQ(Must(pool[0].Step("add")).observation.int64_value(), 2);
  EXPECT_THAT(spare, ElementsAre(pool[0].pid()));
}

TEST_F(PoolTest, SparesAreReplacedAndTheDeadOnesSkipped) {
  std::optional<WarmSpares> spares = Must(WarmSpares::Create(FaultySpec()));
  const std::set<pid_t> warm = Services();
  Environment first = Must(spares->Make());
  EXPECT_THAT(warm, ElementsAre(first.pid()));

  EXPECT_EQ(spares->Await(), 1);
  for (const pid_t pid : Services()) {
    if (pid == first.pid()) continue;
    kill(pid, SIGKILL);
    AwaitDeath(pid);
  }
  Environment second = Must(spares->Make());
  Must(second.Reset());
  spares.reset();
  EXPECT_THAT(Services(), SizeIs(2));
  EXPECT_EQ(Must(second.Step("add")).reward, 1);
}

TEST_F(PoolTest, TimingIsTakenAlone) {
  // In one file, each action leaves an "a", and each timing a "<" and then a ">".
  EnvironmentSpec spec = FaultySpec({"--diary=" + Path("diary")});
  spec.rewards = {{"time", "time"}};
  Pool pool = Must(Pool::Create(spec, {.size = 3}, {}, {.reward_space = ""}));
  Must(pool.Reset());
  for (int round = 0; round < 30; ++round) {
    const Request<Event> one = pool[0].ObserveAsync("time");
    const Request<StepResult> busy = pool[1].MultistepAsync(std::vector<Action>(50, "add"));
    Must(pool[2].Observe("time"));
    Must(one.Wait());
    Must(busy.Wait());
  }
  const std::string diary = Must(ReadFile(Path("diary")));
  EXPECT_EQ(std::ranges::count(diary, '<'), 60);
  EXPECT_THAT(diary, ::testing::MatchesRegex("(a|<>)*"));
}

TEST_F(PoolTest, ForkedChildCannotHarmIt) {
  std::optional<Pool> pool = Started({.size = 2, .spares = 1});
  const Fifo fifo(Path("fifo"));
  const Request<StepResult> pending = (*pool)[0].StepAsync("wait");
  EXPECT_TRUE(Succeeded(ForkHost([&] {
    EXPECT_EQ(ErrorOf(pending.Wait()).cause(), ServiceError::CLOSED);
    EXPECT_EQ(ErrorOf(pool->Step({"add", "add"})).cause(), ServiceError::CLOSED);
    EXPECT_EQ(ErrorOf((*pool)[1].Step("add")).cause(), ServiceError::CLOSED);
    pool.reset();
  })));
  fifo.Write();
  EXPECT_EQ(Must(pending.Wait()).recovery, Recovery::kNone);
}

}  // namespace
}  // namespace spotter::test
