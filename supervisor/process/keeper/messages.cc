#include "supervisor/process/keeper/messages.h"

namespace spotter::internal {
namespace {

// A request is a series of strings, each a tag, a value and a NUL.
enum Tag : char {
  kProgram = 'P',
  kArg = 'A',
  kVariable = 'V',
  kDirectory = 'D',
  kScratch = 'S',
  kEntry = 'E'
};

}  // namespace

std::string Encode(const KeeperRequest& request) {
  std::string bytes;
  const auto add = [&](Tag tag, const std::string& value) {
    (bytes += static_cast<char>(tag)).append(value) += '\0';
  };
  add(kProgram, request.program);
  add(kDirectory, request.directory);
  add(kScratch, request.scratch);
  for (const std::string& arg : request.argv) add(kArg, arg);
  for (const std::string& variable : request.environment) add(kVariable, variable);
  for (const std::string& entry : request.scratch_entries) add(kEntry, entry);
  return bytes;
}

KeeperRequest DecodeRequest(std::string_view bytes) {
  KeeperRequest request;
  for (size_t end = 0; (end = bytes.find('\0', 1)) != bytes.npos; bytes.remove_prefix(end + 1)) {
    const std::string_view value = bytes.substr(1, end - 1);
    if (bytes[0] == kProgram) request.program = value;
    if (bytes[0] == kDirectory) request.directory = value;
    if (bytes[0] == kScratch) request.scratch = value;
    if (bytes[0] == kArg) request.argv.emplace_back(value);
    if (bytes[0] == kVariable) request.environment.emplace_back(value);
    if (bytes[0] == kEntry) request.scratch_entries.emplace_back(value);
  }
  return request;
}

}  // namespace spotter::internal
