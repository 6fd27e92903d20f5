#include "supervisor/report/frame_names.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/io.h"
#include "base/unique_fd.h"
#include "supervisor/guest/fork.h"
#include "supervisor/report/stack_text.h"
#include "supervisor/report/stacks.h"

namespace spotter::internal {
namespace {

// Debug information for all of LLVM takes seconds to index.
constexpr absl::Duration kSymbolizeTimeout = absl::Seconds(20);
constexpr size_t kMaxRecordBytes = size_t{1} << 18;
constexpr size_t kMaxNameBytes = size_t{16} << 20;
constexpr size_t kMaxRememberedFrames = 4096;

// A frame is a line of a record: an offset, a space, and the path of a file.
std::vector<std::string> ReadFrames(const std::string& record) {
  const std::string text = ReadTail(record, kMaxRecordBytes);
  const std::pair<std::string_view, std::string_view> header_and_frames =
      absl::StrSplit(text, absl::MaxSplits('\n', 1));
  return absl::StrSplit(header_and_frames.second, '\n', absl::SkipEmpty());
}

// The names that this process has found. Thread-safe.
class KnownFrames {
 public:
  std::optional<std::string> Find(const std::string& frame) {
    const std::string key = KeyOf(frame);
    const std::scoped_lock lock(mutex_);
    const auto found = names_.find(key);
    return found == names_.end() ? std::nullopt : std::optional(found->second);
  }

  void Add(const std::string& frame, const std::string& name) {
    const std::string key = KeyOf(frame);
    const std::scoped_lock lock(mutex_);
    if (names_.size() >= kMaxRememberedFrames) names_.clear();
    names_[key] = name;
  }

 private:
  // A file that has been rebuilt has other code at the same offsets.
  static std::string KeyOf(const std::string& frame) {
    struct stat file = {};
    stat(frame.substr(frame.find(' ') + 1).c_str(), &file);
    return absl::StrCat(frame, " ", file.st_ino, " ", file.st_size, " ", file.st_ctim.tv_sec, " ",
                        file.st_ctim.tv_nsec);
  }

  std::mutex mutex_;
  std::map<std::string, std::string> names_;
};

// Returns the lines for each frame, through the file `path`. It returns fewer if the helper fails.
std::vector<std::string> NameWithHelper(const std::vector<std::string>& frames,
                                        const std::string& path) {
  {
    const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!WriteAll(file.get(), absl::StrJoin(frames, "\n") + "\n")) return {};
  }
  unlink((path + ".txt").c_str());
  RunHelper("spotter-symbolize", {path}, kSymbolizeTimeout);
  std::vector<std::string> names = absl::StrSplit(ReadTail(path + ".txt", kMaxNameBytes), "\n\n");
  names.pop_back();
  return names;
}

}  // namespace

std::vector<std::string> Symbolize(const std::vector<std::string>& records) {
  auto& known = PerProcess<KnownFrames>();
  std::vector<std::vector<std::string>> stacks;
  std::map<std::string, std::string> names;
  std::vector<std::string> unknown;
  for (const std::string& record : records) {
    for (const std::string& frame : stacks.emplace_back(ReadFrames(record))) {
      if (names.contains(frame)) continue;
      const std::optional<std::string> name = known.Find(frame);
      // An offset is better than nothing: addr2line can read it.
      names[frame] = name.value_or(frame);
      if (!name) unknown.push_back(frame);
    }
  }
  if (!unknown.empty()) {
    const std::vector<std::string> found = NameWithHelper(unknown, records.front() + ".frames");
    for (size_t i = 0; i < found.size() && i < unknown.size(); ++i)
      known.Add(unknown[i], names[unknown[i]] = found[i]);
  }
  std::vector<std::string> texts;
  for (const std::vector<std::string>& stack : stacks) {
    std::string text;
    for (const std::string& frame : stack) absl::StrAppend(&text, names[frame], "\n");
    texts.push_back(TidyStack(text));
  }
  return texts;
}

}  // namespace spotter::internal
