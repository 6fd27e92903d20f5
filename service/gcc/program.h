#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "service/compiler/harness.h"

namespace spotter::gcc {

// One benchmark, compiled on demand, and once for each set of flags. Thread-safe.
class GccBenchmark {
 public:
  enum Product { kAssembly, kObject, kRtl };

  struct Recipe {
    std::vector<std::string> flags;
    // The timeout applies to each run of the compiler.
    absl::Duration timeout;
  };

  static absl::StatusOr<std::shared_ptr<GccBenchmark>> Create(const std::string& gcc,
                                                              compiler::SourceSet sources);
  GccBenchmark(std::string gcc, compiler::SourceSet sources);
  ~GccBenchmark();

  const compiler::SourceSet& sources() const { return sources_; }
  compiler::Harness& harness() { return harness_; }

  // With several sources, the texts come one after another and the objects are linked into one. An
  // error carries the compiler's message. No compiler process is left running.
  absl::StatusOr<std::string> Make(Product product, const Recipe& recipe);
  compiler::ObjectMaker ObjectMakerFor(Recipe recipe);

  // The command for the first source, without its name.
  std::vector<std::string> CompilerAndFlags(const Recipe& recipe) const;
  // The command that makes kObject.
  std::string CommandLine(const Recipe& recipe) const;

 private:
  // The number is a source's index, or kWholeProgram.
  using Key = std::tuple<Product, int, std::vector<std::string>>;
  static constexpr int kWholeProgram = -1;
  struct Entry {
    // The mutex is held while the product is compiled, so that two forks do not both compile it.
    std::mutex mutex;
    std::optional<std::string> bytes;
  };

  absl::StatusOr<std::string> MakeOnce(Product product, int file, const Recipe& recipe);
  absl::StatusOr<std::string> Compile(Product product, int file, const Recipe& recipe);
  absl::StatusOr<std::string> Combine(Product product, const Recipe& recipe);
  // The benchmark's flags that the assembler and the linker must have too.
  std::vector<std::string> TargetFlags() const;

  const std::string gcc_;
  const compiler::SourceSet sources_;
  compiler::Harness harness_;

  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Entry>> made_;
  size_t made_bytes_ = 0;
};

}  // namespace spotter::gcc
