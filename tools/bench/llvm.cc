// A step of llvm-v0, against running `opt` for each pass.

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>

#include <re2/re2.h>

#include "tools/bench/bench.h"

namespace spotter::bench {

void BenchLlvm(Table& table) {
  std::string directory = std::filesystem::temp_directory_path() / "spotter-bench-XXXXXX";
  if (!mkdtemp(directory.data())) Must(absl::ErrnoToStatus(errno, directory));
  const std::string file = directory + "/module.bc";

  Environment environment =
      Must(Make("llvm-v0", {}, {.observation_space = "Autophase", .reward_space = ""}));
  const int64_t actions = CountActions(environment.action_space()).value_or(1);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  Comparison& row = table.emplace_back("LLVM step with Autophase / opt", "ms");
  for (int episode = 0; episode < 8; ++episode) {
    Must(environment.Reset());
    std::ofstream(file, std::ios::binary)
        << Must(environment.Observe("Bitcode")).byte_tensor().value();
    std::vector<std::vector<std::string>> commands;
    for (int step = 0; step < 50; ++step) {
      const Action action = random() % actions;
      row.ours.push_back(Time<std::milli>([&] { Must(environment.Step(action)); }));
      // Take the path of `opt` and this step's pass from the command that reproduces the episode.
      std::string opt;
      std::string pass;
      RE2::PartialMatch(Must(environment.Observe("command_line")).string_value(),
                        R"((\S+) -discard-value-names '-passes=module\((?:.*,)?([^,]+)\)')", &opt,
                        &pass);
      commands.push_back({opt, "-passes=module(" + pass + ")", file, "-o", file});
    }
    for (const std::vector<std::string>& command : commands)
      row.baseline.push_back(Time<std::milli>([&] { RunToEnd(command); }));
  }
  std::filesystem::remove_all(directory);
}

}  // namespace spotter::bench
