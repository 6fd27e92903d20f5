#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "proto/compiler_flags.h"
#include "service/compiler/subprocess.h"

namespace spotter::compiler {

// Returns OK if `compiler` succeeded, or else its first error followed by all of its messages. The
// error is a host fault if the compiler did not start. It has kCompilerFaultMark if the compiler
// crashed or hung.
absl::Status CheckCompilerOutcome(std::string_view compiler, const Outcome& outcome);

// One source of a benchmark, in a file that a compiler can read. Its const methods are thread-safe.
class Source {
 public:
  // `headers` are those that the benchmark carries, by their absolute paths.
  static absl::StatusOr<Source> Create(std::string name, std::string text, CompilerFlags flags,
                                       const std::map<std::string_view, std::string_view>& headers,
                                       const Path& working_dir);

  // True for a user's file that is compiled against the headers on this machine.
  bool may_have_local_headers() const {
    return name_.starts_with('/') && mirror_.empty() && language_ != Language::kIr &&
           !is_preprocessed();
  }
  // Takes the output of a compiler's -M option, and notes the present state of those headers.
  // The error is a host fault.
  absl::Status WatchHeaders(std::string_view rule);
  // Also returns true if the source may have local headers that have not been listed.
  bool HeadersHaveChanged() const;

  const std::string& text() const { return text_; }
  Language language() const { return language_; }
  // Text that changes with the contents of the local headers.
  const std::string& header_hashes() const { return header_hashes_; }
  const CompilerFlags& flags() const { return flags_; }
  // The user's own path, or else a file name.
  const std::string& name() const { return name_; }
  // Where to make the directories of its builds.
  const Path& directory() const { return scratch_.path(); }

  // Returns the flags that a person would give a compiler for this source. They keep the source's
  // directory out of __FILE__, so that a file gives the same code wherever it lies.
  std::vector<std::string> FlagsWithLanguage() const;
  // Returns those flags, and then name().
  std::vector<std::string> Arguments() const;
  // Appends the arguments that compile this source, and adds our copies to the command's inputs.
  void AddTo(Command& command) const;

  // Replaces our copy's path, which differs from one process to the next, with name().
  std::string HideCopy(std::string_view text) const;

  // Like CheckCompilerOutcome(), but the messages cite name() in place of our copy.
  absl::Status CheckOutcome(std::string_view compiler, Outcome outcome) const;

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
  // Our copy of the source. It exists once Create() has succeeded.
  const Path& copy() const { return copies_.back(); }

  explicit Source(Scratch scratch) : scratch_(std::move(scratch)) {}

  bool is_preprocessed() const;

  Scratch scratch_;
  std::string text_;
  Language language_ = Language::kC;
  CompilerFlags flags_;
  std::string header_hashes_;
  std::string name_;
  // Our copies of the headers that the benchmark carries, and then our copy of the source.
  std::vector<Path> copies_;
  // The directory that stands for "/" if the benchmark carries its headers. Otherwise it is empty.
  std::string mirror_;
  // When Create() began, less the 10 ms by which the kernel's clock for files can lag.
  absl::Time loaded_at_ = absl::Now() - absl::Milliseconds(10);
  bool headers_are_listed_ = false;
  // The state of each path that could change what is included.
  std::map<std::string, FileState> watched_;
};

}  // namespace spotter::compiler
