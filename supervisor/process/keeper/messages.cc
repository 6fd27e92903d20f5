#include "supervisor/process/keeper/messages.h"

#include <type_traits>

namespace spotter::internal {
namespace {

// The one list of the fields, in the order in which they are sent.
template <typename Request, typename Visit>
void ForEachField(Request& request, Visit visit) {
  const auto all = [&](auto&... fields) { (visit(fields), ...); };
  all(request.program, request.argv, request.environment, request.directory, request.scratch,
      request.scratch_entries, request.cpus, request.process_group, request.ignored_signals,
      request.host_handles_sigterm, request.memory_limit, request.batch, request.shielded,
      request.passed_fd, request.watch_fd, request.echo_fd, request.stdio_fds, request.lease_fds);
}

// A string or a vector is its size and then its elements. Anything else is its bytes.
template <typename T>
void Put(const T& value, std::string& bytes) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    bytes += AsBytes(value);
  } else {
    Put(value.size(), bytes);
    for (const auto& element : value) Put(element, bytes);
  }
}

template <typename T>
void Get(T& value, std::string_view& bytes) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  } else {
    size_t size = 0;
    Get(size, bytes);
    value.resize(size);
    for (auto& element : value) Get(element, bytes);
  }
}

}  // namespace

std::vector<int*> KeeperRequest::descriptors() {
  std::vector<int*> all = {&passed_fd, &watch_fd, &echo_fd};
  for (int& fd : stdio_fds) all.push_back(&fd);
  for (int& fd : lease_fds) all.push_back(&fd);
  return all;
}

std::string Encode(const KeeperRequest& request) {
  std::string bytes;
  ForEachField(request, [&](const auto& field) { Put(field, bytes); });
  return bytes;
}

KeeperRequest DecodeRequest(std::string_view bytes) {
  KeeperRequest request;
  ForEachField(request, [&](auto& field) { Get(field, bytes); });
  return request;
}

}  // namespace spotter::internal
