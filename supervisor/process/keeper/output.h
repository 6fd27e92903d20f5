// Where the program's output goes: to a tail in memory, to a file, and to the host's stderr.

#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/unique_fd.h"

namespace spotter::internal {

// Copies the program's output to the host's stderr, with control characters escaped. If the reader
// falls behind, output is dropped, so neither the program nor the keeper ever waits for it.
class Echo {
 public:
  // Does nothing if `target` is invalid.
  explicit Echo(UniqueFd target) : target_(std::move(target)) {}

  void Add(std::string_view bytes);

  // Poll this for writing, then call WriteSome(). -1 while there is nothing to write.
  int fd() const { return queue_.empty() ? -1 : target_.get(); }
  void WriteSome();

  // Writes the queued output, but gives up on a slow reader after about 300 ms.
  void Flush();

 private:
  void AddByte(unsigned char byte);
  void Escape(std::string_view bytes);

  UniqueFd target_;
  std::string queue_;
  // The bytes so far of an incomplete UTF-8 character.
  std::string partial_;
  bool dropping_ = false;
};

// Drains one of the program's output streams, so that the program never blocks on a write. Keeps
// only the most recent output, in memory and in a file.
class Output {
 public:
  explicit Output(Echo& echo) : echo_(echo) {}

  // Returns the end to write to. Invalid, with errno set, on failure.
  UniqueFd OpenPipe();

  // Creates the file at once, so that `spotter logs` can hold it open for a service's last words.
  // A full file is renamed to `path`.1, and a new one begun.
  void CopyTo(std::string path) {
    path_ = std::move(path);
    WriteToFile("");
  }

  // -1 once every writer has gone.
  int fd() const { return pipe_.get(); }

  // Reads only what is in the pipe now, so a program that never stops writing cannot stall us.
  void Drain();

  std::string_view tail() const;

 private:
  void WriteToFile(std::string_view bytes);

  Echo& echo_;
  UniqueFd pipe_;
  std::string recent_;
  std::string path_;
  UniqueFd file_;
  size_t file_bytes_ = 0;
};

}  // namespace spotter::internal
