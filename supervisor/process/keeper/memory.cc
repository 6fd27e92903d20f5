#include "supervisor/process/keeper/memory.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "base/io.h"
#include "base/process_table.h"

namespace spotter::internal {
namespace {

using std::chrono::milliseconds;

// The fastest growth to expect, which is about the rate at which one thread can touch new pages.
constexpr uint64_t kBytesPerMillisecond = uint64_t{2} << 20;
constexpr uint64_t kShortestPauseMs = 10;
constexpr uint64_t kLongestPauseMs = 1000;

// Adds up lines such as "RssAnon:  12 kB". Empty if the kernel does not give the first of them.
std::optional<uint64_t> SumFields(const std::string& text,
                                  std::initializer_list<std::string> names) {
  std::optional<uint64_t> bytes;
  for (const std::string& name : names) {
    const size_t at = text.find("\n" + name + ":");
    if (at == std::string::npos && !bytes) break;
    if (at == std::string::npos) continue;
    bytes = bytes.value_or(0) + 1024 * std::strtoull(&text[at + name.size() + 2], nullptr, 10);
  }
  return bytes;
}

std::string ReadProc(pid_t pid, const char* file) {
  return ReadFile("/proc/" + std::to_string(pid) + file).value_or("");
}

// Adds up the resident pages of the mappings that can be written to, which leaves out code.
uint64_t Writable(pid_t pid) {
  const std::string maps = ReadProc(pid, "/smaps");
  uint64_t bytes = 0;
  // A mapping's entry has its size in a line "Rss:", and ends with a line such as "VmFlags: rd wr".
  for (size_t start = 0, flags = 0; (flags = maps.find("\nVmFlags:", start)) != maps.npos;) {
    const size_t end = maps.find('\n', flags + 1);
    const std::string entry = maps.substr(start, end - start);
    if (entry.find(" wr ", flags - start) != entry.npos)
      bytes += SumFields(entry, {"Rss"}).value_or(0);
    start = end;
  }
  return bytes;
}

// Divides shared pages among their users. Slower than ResidentMemory(): the kernel walks the page
// tables.
uint64_t Proportional(pid_t pid) {
  const std::optional<uint64_t> share =
      SumFields(ReadProc(pid, "/smaps_rollup"), {"Pss_Anon", "Pss_Shmem", "SwapPss"});
  return share ? *share : ResidentMemory(pid);
}

}  // namespace

uint64_t ResidentMemory(pid_t pid) {
  const std::optional<uint64_t> bytes =
      SumFields(ReadProc(pid, "/status"), {"RssAnon", "RssShmem", "VmSwap"});
  // gVisor does not tell anonymous pages from those of files.
  return bytes ? *bytes : Writable(pid);
}

uint64_t DescendantMemory(pid_t ancestor, uint64_t exact_above) {
  const std::vector<pid_t> tree = ListDescendants(ancestor);
  const auto total = [&](uint64_t (*measure)(pid_t)) {
    uint64_t bytes = 0;
    for (const pid_t pid : tree) bytes += measure(pid);
    return bytes;
  };
  const uint64_t estimate = total(ResidentMemory);
  return tree.size() > 1 && estimate > exact_above ? total(Proportional) : estimate;
}

int MemoryWatch::timeout_ms() const {
  if (limit_ == 0 || excess_ > 0) return -1;
  const auto left = std::chrono::ceil<milliseconds>(next_look_ - Clock::now()).count();
  return static_cast<int>(std::max<int64_t>(left, 0));
}

bool MemoryWatch::Update() {
  if (timeout_ms() != 0) return excess_ > 0;
  const uint64_t used = DescendantMemory(getpid(), limit_);
  if (used > limit_) {
    excess_ = used;
    return true;
  }
  next_look_ = Clock::now() + milliseconds(std::clamp((limit_ - used) / kBytesPerMillisecond,
                                                      kShortestPauseMs, kLongestPauseMs));
  return false;
}

}  // namespace spotter::internal
