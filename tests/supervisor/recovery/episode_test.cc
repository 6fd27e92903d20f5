#include "supervisor/recovery/episode.h"

#include "base/io.h"
#include "supervisor/guest/request_queue.h"
#include "supervisor/recovery/blame.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

using internal::Attempt;
using internal::Blame;

ServiceError Death(ServiceError::Cause cause, const std::string& signal = "",
                   bool retryable = false) {
  ServiceError death;
  death.set_cause(cause);
  death.set_signal(signal);
  death.set_retryable(retryable);
  death.set_method("Step");
  return death;
}

TEST(BlameTest, FollowsTheRulesOfTheManual) {
  const ServiceError crash = Death(ServiceError::CRASHED, "SIGSEGV");
  const ServiceError abort = Death(ServiceError::CRASHED, "SIGABRT");
  const ServiceError kill = Death(ServiceError::KILLED, "SIGKILL", true);
  const ServiceError memory = Death(ServiceError::OUT_OF_MEMORY, "SIGKILL", true);
  const ServiceError timeout = Death(ServiceError::TIMED_OUT, "", true);
  const ServiceError shortage = Death(ServiceError::SYSTEM, "", true);
  ServiceError idle = crash;
  idle.clear_method();
  const internal::CallTrace found{.sent = true, .found_death = true};
  const internal::CallTrace bystander{.sent = true};
  internal::CallTrace alone = found;
  alone.was_alone = true;

  const struct {
    const char* story;
    ServiceError death;
    Attempt attempt;
    Blame blame;
  } rows[] = {
      {"a first crash", crash, {found}, Blame::kSuspect},
      {"the same crash again", crash, {found, false, crash}, Blame::kGuilty},
      {"another signal", abort, {found, false, crash}, Blame::kSuspect},
      {"a crash that another call found", crash, {bystander}, Blame::kSuspect},
      {"a crash before the call was sent", crash, {{}, false, crash}, Blame::kInnocent},
      {"a crash between calls", idle, {found, false, crash}, Blame::kInnocent},
      {"a kill from outside", kill, {found, false, kill}, Blame::kInnocent},
      {"a crash in replayed actions", crash, {found, true, crash}, Blame::kInnocent},
      {"memory twice", memory, {found, false, memory}, Blame::kGuilty},
      {"memory twice in replayed actions", memory, {found, true, memory}, Blame::kGuilty},
      {"another shortage twice", shortage, {found, false, shortage}, Blame::kGuilty},
      {"its own timeout", timeout, {found}, Blame::kGaveUp},
      {"another call's timeout", timeout, {bystander}, Blame::kInnocent},
      {"its own cancellation", Death(ServiceError::CANCELLED), {found}, Blame::kGaveUp},
      {"a stop", Death(ServiceError::CLOSED), {bystander}, Blame::kInnocent},
      {"an independent step's crash", crash, {.trace = alone, .independent = true}, Blame::kGuilty},
      {"the same beside a fork's call",
       crash,
       {.trace = found, .independent = true},
       Blame::kSuspect},
      {"a kill during an independent step",
       kill,
       {.trace = alone, .independent = true},
       Blame::kSuspect},
  };
  for (const auto& row : rows)
    EXPECT_EQ(AssignBlame(row.death, row.attempt), row.blame) << row.story;
}

class EpisodeTest : public CleanTest {
 protected:
  const std::shared_ptr<internal::Restarter> restarter = Must(internal::Restarter::Start(
      Must(internal::Launcher::Create(FaultySpec({"--diary=" + Path("diary")}), {})),
      Device::kCpu));
  const std::shared_ptr<Benchmark> benchmark =
      std::make_shared<Benchmark>(BenchmarkFromUri("any-v0/1"));
  internal::Journal journal{benchmark, restarter->current().service->spaces(), 0};
  Attempt attempt;
};

TEST_F(EpisodeTest, ReplayInBatchesNeverTakesActionsAfterTheEnd) {
  compiler_gym::StepRequest multistep;
  for (const char* name : {"add", "end", "add", "add"})
    *multistep.add_action() = Must(journal.table().Resolve(name));
  journal.Add(multistep, absl::Hours(1));

  // Each action is said to be so slow that it gets a batch of its own.
  internal::RemoteSession session(restarter->current().service, journal);
  Must(session.Start(true, {}, attempt));
  internal::Checkpoint start;
  EXPECT_EQ(Must(session.Replay(start, {}, attempt)), "");
  EXPECT_EQ(ReadFile(Path("diary")), "aa");
}

TEST_F(EpisodeTest, EndingASessionWaitsForARetryThatRunsAlone) {
  internal::RecoveryLog log;
  auto sibling = std::make_unique<internal::Episode>(restarter, benchmark, 0, nullptr, log);
  Must(sibling->Step({"add"}, {}));
  internal::RemoteSession retry(restarter->current().service, journal);
  Must(retry.Start(true, {}, attempt));
  internal::Gate::Pass alone =
      restarter->gate().Enter(internal::Gate::kAlone, internal::Deadline(absl::InfiniteDuration()));

  // The two jobs take turns on one thread, so each call of the retry lets the sibling go on.
  bool ended = false;
  Must(internal::RequestQueue(internal::RequestQueue::kAllAtOnce).RunTogether(2, [&](int job) {
    if (job == 0) {
      sibling = nullptr;
      ended = true;
      return absl::OkStatus();
    }
    compiler_gym::StepRequest request;
    compiler_gym::StepReply reply;
    absl::Status status;
    for (int call = 0; call < 200; ++call) status.Update(retry.Step(request, reply, attempt));
    EXPECT_FALSE(ended);
    alone = nullptr;
    return status;
  }));
  EXPECT_TRUE(ended);
}

}  // namespace
}  // namespace spotter::test
