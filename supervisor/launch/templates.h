#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "supervisor/channel/connection.h"

namespace spotter::internal {

// A process that has done a service's slow start-up, and forks a service for each start. Its end
// kills those services, so each of them holds it.
struct Template {
  std::unique_ptr<Connection> connection;
  // The working directories of its services are in this one.
  std::string working_dir;
};

// Finds the running templates of one program, and keeps none of them alive. Thread-safe.
class Templates {
 public:
  // A fork inherits its variables and libraries, so a template suits only a start with the same
  // variables, and with the CUDA driver hidden or not alike.
  using Key = std::pair<Variables, bool>;

  // Returns null if there is none.
  std::shared_ptr<const Template> Find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(templates_, [](const auto& entry) { return entry.second.expired(); });
    const auto found = templates_.find(key);
    return found == templates_.end() ? nullptr : found->second.lock();
  }

  // Later starts find `newest` in place of any older template.
  void Add(const Key& key, const std::shared_ptr<const Template>& newest) {
    const std::scoped_lock lock(mutex_);
    templates_[key] = newest;
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const Template>> templates_;
};

}  // namespace spotter::internal
