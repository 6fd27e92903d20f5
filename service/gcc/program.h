#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "service/compiler/executable.h"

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
                                                              compiler::Source source);
  GccBenchmark(std::string gcc, compiler::Source source)
      : gcc_(std::move(gcc)), source_(std::move(source)) {}
  ~GccBenchmark();

  const compiler::Source& source() const { return source_; }

  // An error carries the compiler's message. No compiler process is left running.
  absl::StatusOr<std::string> Make(Product product, const Recipe& recipe);

  absl::StatusOr<Verdict> Validate(const Recipe& recipe);

  std::vector<std::string> CompilerAndFlags(const Recipe& recipe) const;
  // The command that makes kObject.
  std::string CommandLine(const Recipe& recipe) const;

 private:
  using Key = std::pair<Product, std::vector<std::string>>;
  struct Entry {
    // The mutex is held while the product is compiled, so that two forks do not both compile it.
    std::mutex mutex;
    std::optional<std::string> bytes;
  };

  absl::StatusOr<std::string> Compile(Product product, const Recipe& recipe);

  const std::string gcc_;
  const compiler::Source source_;
  compiler::Linker linker_{gcc_, source_};
  compiler::Validator validator_;

  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Entry>> made_;
  size_t made_bytes_ = 0;
};

}  // namespace spotter::gcc
