#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "proto/compiler_flags.h"
#include "proto/spaces.h"
#include "service/compiler/subprocess.h"

namespace spotter::compiler {

// A benchmark's text, in a file that a compiler can read. Immutable.
class Source {
 public:
  enum class Language { kC, kCpp, kIr };

  // From the benchmark's own bytes, the built-in set or csmith. A bad one is INVALID_ARGUMENT.
  static absl::StatusOr<Source> Load(const Benchmark& benchmark, const Path& working_dir);

  // Differs if the benchmark, its flags or its local headers do.
  static std::string KeyOf(const Benchmark& benchmark);

  const std::string& text() const { return text_; }
  Language language() const { return language_; }
  // Its KeyOf(), when it was loaded.
  const std::string& key() const { return key_; }
  const CompilerFlags& flags() const { return flags_; }
  // The user's own path, or else a file name.
  const std::string& name() const { return name_; }
  // For the directories of its builds.
  const Path& directory() const { return scratch_.path(); }

  // What a person would give a compiler, ending with name().
  std::vector<std::string> Arguments() const;
  // The same while that file still holds this text, since only then are headers certain to be found
  // as usual. Otherwise, or if it carries its headers, what compiles our copy to the same effect.
  std::vector<std::string> ArgumentsToCompile() const;

  // Puts name() for our copy's path, which differs from one process to the next.
  std::string HideCopy(std::string_view text) const;

  // OK if `compiler` succeeded. Otherwise its first error, and then all that it said.
  absl::Status Judge(std::string_view compiler, const Outcome& outcome) const;

 private:
  std::vector<std::string> ArgumentsInMirror() const;
  explicit Source(Scratch scratch) : scratch_(std::move(scratch)) {}

  absl::Status Fill(const Benchmark& benchmark);
  absl::Status Generate(std::string_view seed);

  Scratch scratch_;
  std::string text_;
  Language language_ = Language::kC;
  CompilerFlags flags_;
  std::string key_;
  std::string name_;
  Path copy_;
  // Stands for "/", if the benchmark carries its headers.
  std::string mirror_;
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
