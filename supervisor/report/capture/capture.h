// Shared by the parts of the capture library, which runs inside other people's programs. It uses
// only libc, and never allocates in a signal handler or between vfork and exec.

#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdint>
#include <cstring>

#include "base/unique_fd.h"
#include "supervisor/report/capture/contract.h"

#define SPOTTER_INTERPOSE extern "C" [[gnu::visibility("default")]]

// Finds the function that we interpose. The result is cached, as dlsym takes the loader's lock.
#define SPOTTER_NEXT(function)                                   \
  [] {                                                           \
    static std::atomic<void*> next = nullptr;                    \
    if (!next) next = dlsym(RTLD_NEXT, #function);               \
    return reinterpret_cast<decltype(&::function)>(next.load()); \
  }()

namespace spotter::capture {

inline constexpr char kDirectoryFlag[] = "working_dir";

// A string of fixed capacity. What does not fit is dropped.
class Text {
 public:
  Text& Add(const char* text, size_t size) {
    size = std::min(size, bytes_.size() - 1 - size_);
    std::memcpy(&bytes_[size_], text, size);
    size_ += size;
    return *this;
  }
  Text& Add(const char* text) { return Add(text, std::strlen(text)); }
  Text& AddNumber(uint64_t number, int base = 10) {
    std::array<char, 20> digits;
    return Add(digits.data(),
               std::to_chars(digits.begin(), digits.end(), number, base).ptr - digits.data());
  }

  const char* c_str() const { return bytes_.data(); }
  size_t size() const { return size_; }

 private:
  std::array<char, 2048> bytes_{};
  size_t size_ = 0;
};

// The directory and the FIFO's path are empty until the library's constructor has run.
const Text& WorkingDirectory();
const Text& DebuggerFifo();

// Returns the value of kConfineVariable, or null. Works even before our constructor has run,
// because another library's constructor may call bind().
const char* Confinement();

void SetWorkingDirectory(const char* path);

// Removes the host's additions from the environment, and keeps them for the service's wrappers.
void TakeVariables();

// Opens a file for writing.
UniqueFd Open(const Text& path, int flags);
void Write(const UniqueFd& file, const Text& text);

// What the kernel said of a signal.
struct Fault {
  int signal = 0;
  Origin origin = kOwnFault;
  int code = 0;
  uintptr_t address = 0;
  uint32_t instruction = 0;
  // The process had used all of its descriptors.
  bool out_of_descriptors = false;
};

// Writes a record (see contract.h) of the stack that the innermost signal interrupted. Writes
// nothing if this thread is not in a signal handler.
void Record(const Text& path, const Fault& fault);
// Like Record(), for a thread that is healthy and must not wait for any lock.
void RecordSample(const Text& path);

// Adds the fields of a record's first line that describe the mapping at `address`.
void DescribeMapping(uintptr_t address, Text& line);

// Whether this process is in kProcessesFile.
bool IsListed();
// Writes kLimitsFile, if this process is listed.
void RecordLimits();

void InstallHandlers();

bool IsPython();
// Makes a Python program record its uncaught exception, and prepares RecordPythonFrames().
void WatchPython();
// Writes this thread's Python frames, as faulthandler prints them. It is safe in a signal handler.
void RecordPythonFrames(const Text& path);

// Gives this thread a stack for signal handlers, so that a stack overflow can be recorded.
void EnsureSignalStack();

}  // namespace spotter::capture
