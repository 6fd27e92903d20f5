#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "supervisor/channel/connection.h"

namespace spotter::internal {

// A process that has done a service's slow start-up, and forks a service for each start. Services
// die with their template, so each holds a shared_ptr to it.
struct Template {
  std::unique_ptr<Connection> connection;
  // The working directories of its services are in this one.
  std::string working_dir;
};

// Finds the running templates of one program, and keeps none of them alive. Thread-safe.
class Templates {
 public:
  // A fork inherits its variables and libraries. So a template is reused only if the variables
  // match, and so does the hiding of the CUDA driver.
  using Key = std::pair<Variables, bool>;

  // Returns null if there is none.
  std::shared_ptr<const Template> Find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(templates_, [](const auto& entry) { return entry.second.expired(); });
    const auto found = templates_.find(key);
    return found == templates_.end() ? nullptr : found->second.lock();
  }

  // Registers `started` and returns it. If a concurrent start has registered a template first,
  // returns that one instead. Forks of one template have the same addresses, so they keep the CPU's
  // caches warm for each other, which halves the time of a short step.
  std::shared_ptr<const Template> Share(const Key& key,
                                        const std::shared_ptr<const Template>& started) {
    const std::scoped_lock lock(mutex_);
    if (std::shared_ptr<const Template> earlier = templates_[key].lock()) return earlier;
    templates_[key] = started;
    return started;
  }

  // Later starts will not find `broken`.
  void Forget(const std::shared_ptr<const Template>& broken) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(templates_, [&](const auto& entry) { return entry.second.lock() == broken; });
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const Template>> templates_;
};

}  // namespace spotter::internal
