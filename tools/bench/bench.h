// What the benchmarks share. docs/performance.md gives their method.

#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "proto/compiler_gym.grpc.pb.h"
#include "supervisor/spotter.h"

namespace spotter::bench {

using Samples = std::vector<double>;

// One line of the table. The ratio is that of the medians.
struct Comparison {
  std::string what;
  std::string unit;
  Samples ours;
  Samples baseline;
};
using Table = std::vector<Comparison>;

void BenchSteps(Table& table);
void BenchBridge(Table& table);
void BenchStarts(Table& table);
void BenchRecovery(Table& table);
void BenchLargeHost(Table& table);
void BenchPool(Table& table);
void BenchIdle(Table& table);
void BenchLoopTool(Table& table);

// Must() exits the program if it is given an error.
void Must(const absl::Status& status);
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

template <typename Unit>
double Time(absl::FunctionRef<void()> body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double, Unit>(std::chrono::steady_clock::now() - start).count();
}

std::string BuiltProgram(const std::string& name);
EnvironmentSpec IdleSpec();
Environment StartedIdle(const ServiceOptions& options = {});

// A gRPC server that runs without a keeper, and a client for it. The destructor stops the server.
class Unsupervised {
 public:
  // The last word of the program's first line is its address.
  explicit Unsupervised(const std::vector<std::string>& command);
  Unsupervised(const Unsupervised&) = delete;
  Unsupervised& operator=(const Unsupervised&) = delete;
  ~Unsupervised();

  const std::string& address() const { return address_; }
  compiler_gym::CompilerGymService::Stub* operator->() const { return stub_.get(); }

 private:
  pid_t pid_ = 0;
  std::string address_;
  std::unique_ptr<compiler_gym::CompilerGymService::Stub> stub_;
};

}  // namespace spotter::bench
