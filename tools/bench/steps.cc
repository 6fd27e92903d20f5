// What one call costs, and what loop_tool's loops do.

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/unique_fd.h"
#include "tools/bench/bench.h"
#include "tools/bench/plain_loop.h"

namespace spotter::bench {
namespace {

namespace gym = ::compiler_gym;

// Alternates between the two in short turns, so that changes in the machine's load affect both.
void TakeTurns(int turns, absl::FunctionRef<void()> ours, absl::FunctionRef<void()> baseline,
               Comparison& row) {
  for (int turn = 0; turn < turns; ++turn) {
    for (int i = 0; i < 200; ++i) row.ours.push_back(Time<std::micro>(ours));
    for (int i = 0; i < 200; ++i) row.baseline.push_back(Time<std::micro>(baseline));
  }
}

// Returns actions that give both inner loops the size `tile`. The outer loop may be `threaded`.
std::vector<Action> TiledSchedule(int tile, bool threaded) {
  std::vector<Action> actions;
  if (!threaded) actions.emplace_back("toggle_thread");
  for (int depth = 1; depth <= 2; ++depth) {
    actions.insert(actions.end(), {"toggle_mode", "up", "toggle_mode"});
    actions.insert(actions.end(), tile - 1, "up");
  }
  return actions;
}

}  // namespace

void BenchSteps(Table& table) {
  std::array<int, 2> ends;
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  UniqueFd ours(ends[0]);
  std::array<char, 32> message{};
  const auto send = [&](int fd) { return WriteAll(fd, {message.data(), message.size()}); };
  const pid_t echo = fork();
  if (echo == 0) {
    ours.Reset();
    while (ReadExactly(ends[1], message.data(), message.size()) && send(ends[1])) continue;
    _exit(0);
  }
  close(ends[1]);

  Environment environment = StartedIdle();
  TakeTurns(
      250, [&] { Must(environment.Step(0)); },
      [&] { send(ours.get()) && ReadExactly(ours.get(), message.data(), message.size()); },
      table.emplace_back("No-op step / socket-pair round trip", "us"));
  ours.Reset();
  waitpid(echo, nullptr, 0);
}

void BenchBridge(Table& table) {
  const Unsupervised server({BuiltProgram("idle_service")});
  EnvironmentSpec spec = IdleSpec();
  spec.program = {};
  spec.address = server.address();
  Environment environment = Must(Make(spec));
  Must(environment.Reset());

  gym::StartSessionRequest start;
  *start.mutable_benchmark() = environment.benchmark();
  gym::StartSessionReply started;
  grpc::ClientContext starting;
  if (!server->StartSession(&starting, start, &started).ok())
    Must(absl::UnknownError("no session"));
  gym::StepRequest request;
  request.set_session_id(started.session_id());
  *request.add_action() = Int64Event(0);
  request.add_observation_space(0);
  const auto direct = [&] {
    grpc::ClientContext context;
    gym::StepReply reply;
    if (!server->Step(&context, request, &reply).ok()) Must(absl::UnknownError("no step"));
  };
  TakeTurns(
      60, [&] { Must(environment.Step(0)); }, direct,
      table.emplace_back("Step through the bridge / direct gRPC", "us"));
}

void BenchLoopTool(Table& table) {
  for (const int power : {20, 23}) {
    const int64_t elements = int64_t{1} << power;
    Environment environment =
        Must(Make("loop_tool-v0", {.device = Device::kCpu},
                  {.benchmark = BenchmarkFromUri(absl::StrCat("loop_tool-cpu-v0/", elements)),
                   .reward_space = ""}));
    const auto measure = [&](const std::vector<Action>& schedule) {
      Must(environment.Reset());
      Must(environment.Multistep(schedule));
      return Must(environment.Observe("flops")).double_value();
    };
    std::vector<Action> best;
    double best_gigaflops = 0;
    for (int round = 0; round < 3; ++round) {
      for (const int tile : {64, 256, 1024, 4096}) {
        for (const bool threaded : {false, true}) {
          const double gigaflops = measure(TiledSchedule(tile, threaded));
          if (gigaflops > best_gigaflops) best = TiledSchedule(tile, threaded);
          best_gigaflops = std::max(best_gigaflops, gigaflops);
        }
      }
    }
    Comparison& row = table.emplace_back(
        absl::StrCat("loop_tool / OpenMP loop, 2^", power, " elements"), "G adds/s");
    for (int turn = 0; turn < 40; ++turn) {
      row.ours.push_back(measure(best));
      row.baseline.push_back(PlainLoopGigaflops(elements));
    }
  }
}

}  // namespace spotter::bench
