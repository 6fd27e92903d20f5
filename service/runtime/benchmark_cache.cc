#include "service/runtime/benchmark_cache.h"

#include <iterator>
#include <utility>

namespace spotter::runtime {

void BenchmarkCache::Add(std::shared_ptr<const Benchmark> benchmark) {
  const std::scoped_lock lock(mutex_);
  if (const auto old = by_uri_.find(benchmark->uri()); old != by_uri_.end()) Erase(old->second);
  bytes_ += benchmark->ByteSizeLong();
  order_.push_front(std::move(benchmark));
  by_uri_[order_.front()->uri()] = order_.begin();
  Trim();
}

std::shared_ptr<const Benchmark> BenchmarkCache::Find(const std::string& uri) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_uri_.find(uri);
  if (found == by_uri_.end()) return nullptr;
  order_.splice(order_.begin(), order_, found->second);
  return order_.front();
}

size_t BenchmarkCache::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

size_t BenchmarkCache::limit() const {
  const std::scoped_lock lock(mutex_);
  return limit_;
}

void BenchmarkCache::set_limit(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  limit_ = bytes;
  Trim();
}

void BenchmarkCache::Erase(Order::iterator entry) {
  bytes_ -= (*entry)->ByteSizeLong();
  by_uri_.erase((*entry)->uri());
  order_.erase(entry);
}

void BenchmarkCache::Trim() {
  while (bytes_ > limit_ && order_.size() > 1) Erase(std::prev(order_.end()));
}

}  // namespace spotter::runtime
