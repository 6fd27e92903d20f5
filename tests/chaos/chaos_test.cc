// Plays seeded episodes undisturbed, and then again and again while their services are killed,
// stopped and starved. CHAOS_SEED chooses both, and CHAOS_TIME makes it the long form.

#include <atomic>
#include <csignal>
#include <future>
#include <iostream>
#include <map>
#include <random>
#include <thread>

#include <re2/re2.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/io.h"
#include "base/process_table.h"
#include "supervisor/guest/wait.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

using internal::Deadline;

constexpr int kEpisodes = 8;
constexpr int kSteps = 40;
constexpr int kPoolSize = 3;
constexpr int kShortFormFaults = 40;
constexpr int kLongFormFaults = 1000;

// Each step's observation and reward.
using Transcript = std::vector<std::pair<int64_t, double>>;

std::atomic<int64_t> steps = 0;
std::atomic<int> resubmissions = 0;

bool TimedOut(const absl::Status& status) {
  const bool timed_out = GetServiceError(status).cause() == ServiceError::TIMED_OUT;
  resubmissions += timed_out;
  return timed_out;
}

// A timeout is the one error that a caller may see.
template <typename Call>
auto Insist(const Call& call) {
  auto result = call();
  while (TimedOut(result.status())) result = call();
  return Must(std::move(result));
}

void Record(const StepResult& step, Transcript& transcript) {
  ++steps;
  transcript.emplace_back(step.observation.int64_value(), step.reward);
}

Action RandomAction(std::mt19937& random) { return random() % 3; }

// One episode in each slot, in whatever order they finish.
Transcript PlayPool(Pool& pool, unsigned seed) {
  std::vector<std::vector<Action>> plans(kPoolSize);
  std::mt19937 random(seed);
  for (std::vector<Action>& plan : plans)
    std::generate_n(std::back_inserter(plan), kSteps, [&] { return RandomAction(random); });
  // Each slot's first outcome is that of its reset.
  std::vector<Transcript> transcripts(kPoolSize);
  for (int slot = 0; slot < kPoolSize; ++slot) Must(pool.SendReset(slot));
  for (int playing = kPoolSize; playing > 0;) {
    const auto [slot, result] = Must(pool.Recv()).front();
    if (!TimedOut(result.status())) Record(Must(result), transcripts[slot]);
    const size_t done = transcripts[slot].size();
    if (done > kSteps) {
      --playing;
    } else {
      Must(done == 0 ? pool.SendReset(slot) : pool.Send(slot, plans[slot][done - 1]));
    }
  }
  Transcript all;
  for (const Transcript& one : transcripts) all.insert(all.end(), one.begin(), one.end());
  return all;
}

// An episode with a parameter, whose two forks then go their own ways on one service.
Transcript PlayForks(Environment& environment, unsigned seed) {
  const auto play = [](Environment& player, unsigned own_seed) {
    std::mt19937 random(own_seed);
    Transcript transcript;
    for (int step = 0; step < kSteps / 2; ++step) {
      const std::vector<Action> actions = {RandomAction(random), RandomAction(random)};
      Record(Insist([&] { return player.Multistep(actions); }), transcript);
    }
    return transcript;
  };
  Insist([&] { return environment.Reset(); });
  Transcript all = play(environment, seed);
  Insist([&] { return environment.SendParameter("increment", absl::StrCat(seed % 7 + 2)); });
  Environment fork = Insist([&] { return environment.Fork(); });
  std::future<Transcript> other = std::async(std::launch::async, play, std::ref(fork), seed + 1);
  for (const Transcript& part : {play(environment, seed + 2), other.get()})
    all.insert(all.end(), part.begin(), part.end());
  return all;
}

// Harms this process's own descendants, and no others.
class Monkey {
 public:
  explicit Monkey(unsigned seed) : random_(seed) {}

  // It paces itself by the clock, since faults must come at moments that no event marks.
  void Strike() {
    Pause(5 + random_() % 200);
    const std::vector<pid_t> services = Find("faulty_service");
    if (services.empty()) return;
    const pid_t victim = Pick(services);
    const unsigned choice = random_() % 20;
    if (choice < 8) {
      Signal("kill", victim, SIGKILL);
    } else if (choice < 10) {
      Signal("segfault", victim, SIGSEGV);
    } else if (choice < 12) {
      Signal("kill keeper", ParentOf(victim), SIGKILL);
    } else if (choice < 14) {
      Signal("kill bridge", Pick(Find("spotter-bridge")), SIGKILL);
    } else if (choice < 17) {
      Signal("stop", victim, SIGSTOP);
    } else {
      // It gets a sliver of time now and then, as on a machine that is overrun.
      for (int slice = 0; slice < 4 && Signal(slice ? "" : "starve", victim, SIGSTOP); ++slice) {
        Pause(random_() % 60);
        Signal("", victim, SIGCONT);
      }
    }
  }

  int faults() const { return faults_; }
  std::string Summary() const { return absl::StrJoin(kinds_, ", ", absl::PairFormatter(" ")); }

 private:
  static void Pause(int64_t milliseconds) {
    internal::WaitForAny({}, Deadline(absl::Milliseconds(milliseconds)));
  }

  static pid_t ParentOf(pid_t pid) {
    return internal::ReadProcess(pid).value_or(internal::ProcessEntry()).parent;
  }

  static std::vector<pid_t> Find(const std::string& name) {
    std::vector<pid_t> pids = internal::ListDescendants(getpid());
    std::erase_if(pids, [&](pid_t pid) {
      return ReadFile(absl::StrCat("/proc/", pid, "/comm")) != name + "\n" ||
             ParentOf(pid) == getpid();
    });
    return pids;
  }

  pid_t Pick(const std::vector<pid_t>& pids) {
    return pids.empty() ? 0 : pids[random_() % pids.size()];
  }

  bool Signal(const std::string& kind, pid_t pid, int signal) {
    if (std::ranges::count(internal::ListDescendants(getpid()), pid) == 0 || kill(pid, signal) != 0)
      return false;
    if (kind.empty()) return true;
    ++faults_;
    ++kinds_[kind];
    return true;
  }

  std::mt19937 random_;
  int faults_ = 0;
  std::map<std::string, int> kinds_;
};

// Less those that have been joined, and that the kernel is still taking down.
size_t CountThreads() {
  constexpr unsigned kExiting = 4;
  return std::ranges::count_if(ListDirectory("/proc/self/task"), [](const std::string& id) {
    const std::string stat = ReadFile("/proc/self/task/" + id + "/stat").value_or("");
    unsigned flags = kExiting;
    RE2::PartialMatch(stat, R"(.*\) (?:\S+ ){6}(\d+))", &flags);
    return (flags & kExiting) == 0;
  });
}

class ChaosTest : public CleanTest {
 protected:
  void Run(unsigned seed, absl::Duration time, int faults) {
    ServiceOptions options{.start_timeout = absl::Seconds(5),
                           .call_timeout = absl::Milliseconds(500),
                           .stop_grace = absl::ZeroDuration()};
    // The monkey is a crash loop on purpose.
    options.recovery.restarts = {.max_restarts = 1000, .max_backoff = absl::Milliseconds(5)};
    const EpisodeOptions episodes{.action_space = "long"};
    Pool pool = Must(Pool::Create(FaultySpec({"--digest"}), {.size = kPoolSize, .spares = 1},
                                  options, episodes));
    options.transport = Transport::kGrpc;
    Environment forking = Must(Make(FaultySpec(), options, episodes));
    const std::vector<std::function<Transcript(unsigned)>> games = {
        [&](unsigned episode) { return PlayPool(pool, seed + episode); },
        [&](unsigned episode) { return PlayForks(forking, seed + episode); }};

    std::atomic<bool> over = false;
    std::vector<std::future<void>> players;
    std::vector<std::vector<Transcript>> undisturbed(games.size());
    for (size_t game = 0; game < games.size(); ++game) {
      for (int episode = 0; episode < kEpisodes; ++episode)
        undisturbed[game].push_back(games[game](episode));
    }
    players.reserve(games.size());
    for (size_t game = 0; game < games.size(); ++game) {
      players.push_back(std::async(std::launch::async, [&, game] {
        const absl::Cleanup stop_all = [&] { over = true; };
        for (int episode = 0; !over; episode = (episode + 1) % kEpisodes)
          ASSERT_EQ(games[game](episode), undisturbed[game][episode]);
      }));
    }
    Monkey monkey(seed);
    for (const Deadline end(time);
         !over && (monkey.faults() < faults || end.remaining() > absl::ZeroDuration());) {
      monkey.Strike();
    }
    over = true;
    for (std::future<void>& player : players) player.get();

    int recoveries = forking.recoveries();
    for (int slot = 0; slot < kPoolSize; ++slot) recoveries += pool[slot].recoveries();
    EXPECT_GT(recoveries, 0);
    EXPECT_GE(monkey.faults(), faults);
    std::cout << "seed " << seed << ": " << monkey.faults() << " faults (" << monkey.Summary()
              << "), " << steps << " steps, " << recoveries << " recoveries, " << resubmissions
              << " resubmissions\n";
  }
};

TEST_F(ChaosTest, FaultsChangeNoResultAndLeaveNothing) {
  const char* seed = getenv("CHAOS_SEED");
  const char* long_form = getenv("CHAOS_TIME");
  absl::Duration time;
  ASSERT_TRUE(!long_form || absl::ParseDuration(long_form, &time));
  // A sanitizer starts a thread of its own with the first of ours.
  std::thread([] {}).join();
  const size_t threads = CountThreads();
  Run(seed ? std::stoul(seed) : 1, time, long_form ? kLongFormFaults : kShortFormFaults);

  // The services of killed keepers came to us. This would block if any still lived.
  ReapAllChildren();
  EXPECT_EQ(CountThreads(), threads);
  EXPECT_THAT(Leaks(), IsEmpty());
}

}  // namespace
}  // namespace spotter::test
