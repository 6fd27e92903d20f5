#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "proto/spaces.h"

namespace spotter::runtime {

// A cache of benchmarks by URI. Over its limit it evicts the least recently used, but never the
// newest, which a client is about to ask for. Thread-safe.
class BenchmarkCache {
 public:
  // Replaces any benchmark with the same URI.
  void Add(std::shared_ptr<const Benchmark> benchmark);
  // Returns null if the benchmark is not cached.
  std::shared_ptr<const Benchmark> Find(const std::string& uri);

  size_t bytes() const;
  size_t limit() const;
  void set_limit(size_t bytes);

 private:
  using Order = std::list<std::shared_ptr<const Benchmark>>;

  void Erase(Order::iterator entry);
  void Trim();

  mutable std::mutex mutex_;
  // The most recently used first.
  Order order_;
  std::map<std::string, Order::iterator> by_uri_;
  size_t bytes_ = 0;
  size_t limit_ = size_t{256} << 20;
};

}  // namespace spotter::runtime
