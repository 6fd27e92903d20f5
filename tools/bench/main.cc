// Usage: tools/bazel run //tools/bench [-- NAME...]

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include <grpcpp/grpcpp.h>

#include "absl/strings/str_format.h"
#include "base/io.h"
#include "base/unique_fd.h"
#include "tools/bench/bench.h"

namespace spotter::bench {
namespace {

pid_t Spawn(const std::vector<std::string>& command, int output) {
  const std::vector<char*> argv = ToArgv(command);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  pid_t pid = 0;
  Must(absl::ErrnoToStatus(posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environ),
                           argv[0]));
  posix_spawn_file_actions_destroy(&actions);
  return pid;
}

}  // namespace

void Must(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << "\n";
  std::quick_exit(1);
}

std::string BuiltProgram(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

EnvironmentSpec IdleSpec() {
  return {.program = {.command = {BuiltProgram("idle_service")}, .gpu_use = GpuUse::kOnDemand},
          .observation_space = "steps",
          .rewards = {{"steps", "steps", RewardSpace::Goal::kMaximize}}};
}

Environment StartedIdle(const ServiceOptions& options) {
  Environment environment = Must(Make(IdleSpec(), options));
  Must(environment.Reset());
  return environment;
}

Unsupervised::Unsupervised(const std::vector<std::string>& command) {
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) Must(absl::ErrnoToStatus(errno, "pipe"));
  const UniqueFd output(ends[0]);
  UniqueFd theirs(ends[1]);
  pid_ = Spawn(command, theirs.get());
  theirs.Reset();
  for (char next = 0; ReadExactly(output.get(), &next, 1) && next != '\n';)
    next == ' ' ? address_.clear() : address_.push_back(next);

  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  stub_ = compiler_gym::CompilerGymService::NewStub(
      grpc::CreateCustomChannel(address_, grpc::InsecureChannelCredentials(), arguments));
}

Unsupervised::~Unsupervised() {
  stub_ = nullptr;
  kill(pid_, SIGTERM);
  waitpid(pid_, nullptr, 0);
}

namespace {

constexpr std::pair<std::string_view, void (*)(Table&)> kBenchmarks[] = {
    {"step", BenchSteps},        {"bridge", BenchBridge},     {"start", BenchStarts},
    {"recovery", BenchRecovery}, {"host", BenchLargeHost},    {"pool", BenchPool},
    {"idle", BenchIdle},         {"loop_tool", BenchLoopTool}};

double Percentile(Samples samples, double percent) {
  std::ranges::sort(samples);
  return samples[static_cast<size_t>(static_cast<double>(samples.size()) * percent / 100)];
}

void Print(const Comparison& row) {
  // The tail is the slowest hundredth, which for a rate is the lowest.
  const double tail = row.unit.ends_with("/s") ? 1 : 99;
  const auto figures = [&](const Samples& samples) {
    return absl::StrFormat("%.4g (%.4g)", Percentile(samples, 50), Percentile(samples, tail));
  };
  const double ratio = Percentile(row.ours, 50) / Percentile(row.baseline, 50);
  std::cout << absl::StrFormat("%-44s %-8s %-20s %-20s %6.3f\n", row.what, row.unit,
                               figures(row.ours), figures(row.baseline), ratio)
            << std::flush;
}

int Main(const std::vector<std::string_view>& names) {
  for (const std::string_view name : names) {
    if (std::ranges::count(kBenchmarks, name, [](const auto& entry) { return entry.first; }) > 0)
      continue;
    std::cerr << "There is no benchmark " << name << ". Choose from:";
    for (const auto& [known, run] : kBenchmarks) std::cerr << " " << known;
    std::cerr << "\n";
    return 2;
  }
  SetLogCallback([](LogLevel, std::string_view) {});
  std::cout << absl::StrFormat("%-44s %-8s %-20s %-20s %6s\n", "Measure", "Unit", "Median (p99)",
                               "Baseline (p99)", "Ratio");
  for (const auto& [name, run] : kBenchmarks) {
    if (!names.empty() && std::ranges::count(names, name) == 0) continue;
    Table table;
    run(table);
    std::ranges::for_each(table, Print);
  }
  return 0;
}

}  // namespace
}  // namespace spotter::bench

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) { return spotter::bench::Main({argv + 1, argv + argc}); }
