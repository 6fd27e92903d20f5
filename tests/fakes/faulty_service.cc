// A service on our runtime that misbehaves on request, by flag at its start or by action.

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <latch>
#include <sstream>
#include <stdexcept>

#include <gflags/gflags.h>
#include <glog/logging.h>

#include "service/runtime/session.h"

DEFINE_bool(can_fork, true, "Whether sessions can be copied.");
DEFINE_string(fifo, "", "Opened by the hang action, just before it hangs.");
DEFINE_string(diary, "",
              "If set, a file that notes each action, and the start and end of each timing.");
DEFINE_bool(digest, false, "Whether sessions give a state digest.");
DEFINE_string(
    fuse, "",
    "A directory. The fuse action takes a file from it, and raises the signal in its name.");
DEFINE_bool(checkpoints, false, "Whether sessions offer a checkpoint at every third action.");
DEFINE_string(restore, "",
              "How a checkpoint fails: \"refuse\", \"crash\", \"wrongly\" or \"wrongly_once\".");
DEFINE_string(on_sigterm, "", "\"ignore\" or \"crash\".");

namespace spotter {
namespace {

const std::vector<std::string>& Actions() {
  static const std::vector<std::string> names = {"add",  "noop",       "refuse", "throw",
                                                 "end",  "narrow",     "meet",   "crash",
                                                 "exit", "fail_check", "hang",   "orphans"};
  return names;
}

// One stays in our process group, and one leaves the session.
void StartSleepers() {
  for (const bool escape : {false, true}) {
    if (fork() != 0) continue;
    if (escape) setsid();
    execl("/bin/sleep", "sleep", "1000", nullptr);
    _exit(1);
  }
}

// Its recursion depends on memory, so the compiler cannot remove it.
int Recurse(const volatile int& depth) {
  const volatile int next = depth + 1;
  return next == 0 ? 0 : Recurse(next) + 1;
}

[[gnu::no_sanitize("all")]] void WriteToNowhere() {
  static volatile int* volatile nowhere = nullptr;
  *nowhere = 1;
}

void Flood(char byte, size_t mebibytes) {
  const std::string chunk(size_t{1} << 20, byte);
  for (size_t i = 0; i < mebibytes; ++i) {
    std::cout << chunk << std::flush;
    std::cerr << chunk;
  }
}

void Leak(size_t mebibytes) {
  if (mmap(nullptr, mebibytes << 20, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED) {
    abort();
  }
}

void LeakInChild() {
  if (fork() == 0) Leak(512);
  while (true) pause();
}

void Note(char mark) {
  if (!FLAGS_diary.empty()) std::ofstream(FLAGS_diary, std::ios::app) << mark;
}

void BlowFuse() {
  for (const auto& file : std::filesystem::directory_iterator(FLAGS_fuse)) {
    std::filesystem::remove(file);
    raise(std::stoi(file.path().filename()));
  }
}

class FaultySession final : public Session {
 public:
  std::vector<ActionSpace> ActionSpaces() const override {
    // The first call after the runtime has installed its own handler.
    if (FLAGS_on_sigterm == "ignore") signal(SIGTERM, SIG_IGN);
    if (FLAGS_on_sigterm == "crash") signal(SIGTERM, [](int) { abort(); });
    return {NamedActions("all", Actions()), NamedActions("risky", {"add", "noop", "crash"}),
            NamedActions("tiring", {"add", "tire"}),
            NamedActions("deep", {"add", "noop", "arm", "fire", "overflow", "flood", "log", "hang",
                                  "verify"}),
            NamedActions("long", {"add", "mix", "noop", "crash", "leak", "leak_in_child", "pid",
                                  "fuse", "hang", "meet", "refuse", "wait"})};
  }

  std::vector<ObservationSpace> ObservationSpaces() const override {
    std::vector<ObservationSpace> spaces = {
        Int64Observation("count"),    StringObservation("program"), StringObservation("big"),
        Int64Observation("observed"), StringObservation("escapes"), StringObservation("huge"),
        StringObservation("fatal")};
    if (!FLAGS_diary.empty()) spaces.push_back(Int64Observation("time", {.deterministic = false}));
    return spaces;
  }

  std::string CompilerVersion() const override { return "faulty 1.0"; }

  absl::Status Start(const SessionStart& start) override {
    if (start.benchmark.uri() == "benchmark://bad-v0/0")
      return absl::InvalidArgumentError("bad benchmark");
    static std::atomic<int> sessions = 0;
    number_ = ++sessions;
    program_ = start.benchmark.program().contents();
    names_ = ActionNames(start.action_space);
    return absl::OkStatus();
  }

  absl::StatusOr<ActionResult> Apply(const Event& action) override {
    const std::string name = names_[action.int64_value()];
    Note('a');
    ++unsaved_actions_;
    if (name == "add") count_ += increment_;
    if (name == "refuse") return absl::UnavailableError("not today");
    if (name == "throw") throw std::runtime_error("boom");
    if (name == "narrow")
      return ActionResult{.new_action_space = NamedActions("narrow", names_ = {"noop", "add"})};
    if (name == "meet") {
      static std::latch both(2);
      both.arrive_and_wait();
    }
    if (name == "crash") {
      std::cerr << "last words\n";
      raise(SIGSEGV);
    }
    // Not _exit(), where ThreadSanitizer objects to whichever threads gRPC has yet to join.
    if (name == "exit") syscall(SYS_exit_group, 0);
    CHECK_NE(name, "fail_check");
    // Tiring lets a search get going before it hangs, and happens only once.
    if (name == "hang" ||
        (name == "tire" && number_ >= 100 && access(FLAGS_fifo.c_str(), F_OK) == 0)) {
      std::ofstream fifo(FLAGS_fifo);
      unlink(FLAGS_fifo.c_str());
      fifo.close();
      while (true) pause();
    }
    if (name == "mix") count_ = (count_ * 31 + increment_) % 1'000'003;
    if (name == "pid") count_ += getpid();
    if (name == "fuse") BlowFuse();
    if (name == "wait") std::ifstream(FLAGS_fifo).get();
    if (name == "leak") Leak(10);
    if (name == "leak_in_child") LeakInChild();
    if (name == "arm") armed_ = true;
    if (name == "fire" && armed_ && increment_ > 0) WriteToNowhere();
    if (const int depth = 0; name == "overflow") Recurse(depth);
    if (name == "flood") Flood('\xff', 512);
    CHECK(name != "verify" || armed_);
    CHECK(name != "verify" || count_ < 2);
    if (name == "log") LOG(INFO) << "noted \x1b[2J" << count_;
    if (name == "orphans") StartSleepers();
    return ActionResult{.end_of_session = name == "end", .had_no_effect = name == "noop"};
  }

  absl::StatusOr<Event> Observe(const ObservationSpace& space) override {
    ++observed_;
    if (space.name() == "time") {
      Note('<');
      // So that whoever else is running gets a chance to show it.
      for (int i = 0; i < 100; ++i) sched_yield();
      Note('>');
    }
    if (space.name() == "program") return StringEvent(program_);
    if (space.name() == "big") return StringEvent(std::string(size_t{8} << 20, 'x'));
    if (space.name() == "huge") return StringEvent(std::string(size_t{256} << 20, 'x'));
    if (space.name() == "fatal" && count_ > 1) abort();
    if (space.name() == "fatal") return StringEvent("alive");
    if (space.name() == "count" && count_ == -13) return StringEvent("not a number");
    if (space.name() == "escapes") return StringEvent("\x1b[2J\xc2\x9b");
    return Int64Event(space.name() == "count" ? count_ : observed_);
  }

  std::optional<std::string> StateDigest() const override {
    return FLAGS_digest ? std::optional(std::to_string(count_)) : std::nullopt;
  }

  std::optional<std::string> OfferCheckpoint() override {
    if (!FLAGS_checkpoints || unsaved_actions_ < 3) return std::nullopt;
    unsaved_actions_ = 0;
    return std::to_string(count_) + " " + std::to_string(increment_);
  }

  absl::Status RestoreCheckpoint(std::string_view checkpoint) override {
    if (FLAGS_restore == "refuse") return absl::InvalidArgumentError("not that one");
    if (FLAGS_restore == "crash") abort();
    std::istringstream(std::string(checkpoint)) >> count_ >> increment_;
    if (FLAGS_restore == "wrongly" || (FLAGS_restore == "wrongly_once" && number_ == 1)) ++count_;
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Session>> Fork() const override {
    if (!FLAGS_can_fork) return Session::Fork();
    return std::make_unique<FaultySession>(*this);
  }

  absl::StatusOr<std::optional<std::string>> HandleParameter(const std::string& key,
                                                             const std::string& value) override {
    if (key == "getenv") return getenv(value.c_str()) ? getenv(value.c_str()) : "(unset)";
    if (key == "variables") {
      std::string names;
      for (char** entry = environ; *entry; ++entry)
        names.append(*entry, std::strcspn(*entry, "=")) += ' ';
      return names;
    }
    if (key != "increment") return std::nullopt;
    increment_ = std::stoi(value);
    return value;
  }

 private:
  std::vector<std::string> names_;
  std::string program_;
  bool armed_ = false;
  int number_ = 0;
  int unsaved_actions_ = 0;
  int64_t count_ = 0;
  int64_t increment_ = 1;
  int64_t observed_ = 0;
};

}  // namespace
}  // namespace spotter

int main(int argc, char** argv) { return spotter::ServiceMain<spotter::FaultySession>(argc, argv); }
