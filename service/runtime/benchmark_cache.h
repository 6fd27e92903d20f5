#pragma once

#include <cstddef>
#include <iterator>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "proto/spaces.h"

namespace spotter::runtime {

// A cache of benchmarks by URI. Over its limit it evicts the least recently used, but never the
// newest, which a client is about to ask for. Thread-safe.
class BenchmarkCache {
 public:
  // Replaces any benchmark with the same URI.
  void Add(std::shared_ptr<const Benchmark> benchmark) {
    const std::scoped_lock lock(mutex_);
    if (const auto old = by_uri_.find(benchmark->uri()); old != by_uri_.end()) Erase(old->second);
    bytes_ += benchmark->ByteSizeLong();
    order_.push_front(std::move(benchmark));
    by_uri_[order_.front()->uri()] = order_.begin();
    Trim();
  }

  // Returns null if the benchmark is not cached.
  std::shared_ptr<const Benchmark> Find(const std::string& uri) {
    const std::scoped_lock lock(mutex_);
    const auto found = by_uri_.find(uri);
    if (found == by_uri_.end()) return nullptr;
    order_.splice(order_.begin(), order_, found->second);
    return order_.front();
  }

  size_t bytes() const {
    const std::scoped_lock lock(mutex_);
    return bytes_;
  }

  size_t limit() const {
    const std::scoped_lock lock(mutex_);
    return limit_;
  }

  void set_limit(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    limit_ = bytes;
    Trim();
  }

 private:
  using Order = std::list<std::shared_ptr<const Benchmark>>;

  void Erase(Order::iterator entry) {
    bytes_ -= (*entry)->ByteSizeLong();
    by_uri_.erase((*entry)->uri());
    order_.erase(entry);
  }

  void Trim() {
    while (bytes_ > limit_ && order_.size() > 1) Erase(std::prev(order_.end()));
  }

  mutable std::mutex mutex_;
  // The most recently used benchmark comes first.
  Order order_;
  std::map<std::string, Order::iterator> by_uri_;
  size_t bytes_ = 0;
  size_t limit_ = size_t{256} << 20;
};

}  // namespace spotter::runtime
