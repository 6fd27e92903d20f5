#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "proto/compiler_flags.h"
#include "proto/spaces.h"
#include "service/compiler/subprocess.h"

namespace spotter::compiler {

// A benchmark's text, in a file that a compiler can read. Its const methods are thread-safe.
class Source {
 public:
  // Loads the benchmark's own bytes, a built-in program or csmith's.
  static absl::StatusOr<Source> Load(const Benchmark& benchmark, const Path& working_dir);

  // Returns a key that changes with the benchmark's text, its flags and the headers it carries.
  static std::string KeyOf(const Benchmark& benchmark);

  // True for a user's file that is compiled against the headers on this machine.
  bool may_have_local_headers() const {
    return name_.starts_with('/') && mirror_.empty() && language_ != Language::kIr;
  }
  // Takes the output of a compiler's -M option, and notes the present state of those headers.
  // The error is a host fault.
  absl::Status WatchHeaders(std::string_view rule);
  // Also returns true if the source may have local headers that have not been listed.
  bool HeadersHaveChanged() const;

  const std::string& text() const { return text_; }
  Language language() const { return language_; }
  // KeyOf() the benchmark, and then a hash of its local headers' contents.
  const std::string& key() const { return key_; }
  const CompilerFlags& flags() const { return flags_; }
  // The user's own path, or else a file name.
  const std::string& name() const { return name_; }
  // Where to make the directories of its builds.
  const Path& directory() const { return scratch_.path(); }

  // Returns the flags that a person would give a compiler for this source.
  std::vector<std::string> FlagsWithLanguage() const;
  // Returns those flags, and then name().
  std::vector<std::string> Arguments() const;
  // Appends the arguments that compile this source, and adds our copies to the command's inputs.
  void AddTo(Command& command) const;

  // Replaces our copy's path, which differs from one process to the next, with name().
  std::string HideCopy(std::string_view text) const;

  // Returns OK if `compiler` succeeded, or else its first error followed by all of its messages.
  // The error is a host fault if the compiler did not start. It has kCompilerFaultMark if the
  // compiler crashed or hung.
  absl::Status CheckOutcome(std::string_view compiler, const Outcome& outcome) const;

 private:
  // A missing file has the defaults, and a directory has only its inode.
  struct FileState {
    uint64_t inode = 0;
    int64_t size = 0;
    absl::Time changed_at;
    bool operator==(const FileState&) const = default;
  };
  static FileState StateOf(const std::string& path);
  void Watch(Path path);

  // Returns Arguments() while the user's file still holds this text. If it has changed, or the
  // benchmark carries its headers, returns arguments that compile our copy to the same effect.
  std::vector<std::string> ArgumentsToCompile() const;
  std::vector<std::string> ArgumentsInMirror() const;
  // Our copy of the source. It exists once Load() has succeeded.
  const Path& copy() const { return copies_.back(); }

  explicit Source(Scratch scratch) : scratch_(std::move(scratch)) {}

  absl::Status Fill(const Benchmark& benchmark);
  absl::Status Generate(std::string_view seed);

  Scratch scratch_;
  std::string text_;
  Language language_ = Language::kC;
  CompilerFlags flags_;
  std::string key_;
  std::string name_;
  // Our copies of the headers that the benchmark carries, and then our copy of the source.
  std::vector<Path> copies_;
  // The directory that stands for "/" if the benchmark carries its headers. Otherwise it is empty.
  std::string mirror_;
  // When Load() began, less the 10 ms by which the kernel's clock for files can lag.
  absl::Time loaded_at_ = absl::Now() - absl::Milliseconds(10);
  bool headers_are_listed_ = false;
  // The state of each path that could change what is included.
  std::map<std::string, FileState> watched_;
};

// What has been worked out about the last few benchmarks, so that a reset repeats none of it.
// Thread-safe.
template <typename Prepared>
class PreparedCache {
 public:
  // `create` turns a Source into a StatusOr of a shared_ptr of a Prepared.
  template <typename Create>
  absl::StatusOr<std::shared_ptr<Prepared>> Get(const Benchmark& benchmark, const Path& working_dir,
                                                const Create& create) {
    std::string key = Source::KeyOf(benchmark);
    std::unique_lock lock(mutex_);
    std::erase_if(programs_, [&](const auto& entry) {
      return entry.first == key && entry.second->source().HeadersHaveChanged();
    });
    for (const auto& [known, program] : programs_) {
      if (known == key) return program;
    }
    lock.unlock();
    ASSIGN_OR_RETURN(Source source, Source::Load(benchmark, working_dir));
    ASSIGN_OR_RETURN(std::shared_ptr<Prepared> program, create(std::move(source)));
    lock.lock();
    if (programs_.size() == kPrograms) programs_.pop_back();
    return programs_.emplace_front(std::move(key), std::move(program)).second;
  }

 private:
  static constexpr size_t kPrograms = 64;

  std::mutex mutex_;
  std::deque<std::pair<std::string, std::shared_ptr<Prepared>>> programs_;
};

}  // namespace spotter::compiler
