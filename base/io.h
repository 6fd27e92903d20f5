// Whole reads and writes that survive signals. On failure they leave the reason in errno.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace spotter {

// Reads a file to its end, or its first `limit` bytes.
std::optional<std::string> ReadFile(const std::string& path, size_t limit = SIZE_MAX);

// The last `limit` bytes of a regular file. Empty for anything else, so a FIFO cannot block it.
std::string ReadTail(const std::string& path, size_t limit);

// The names in a directory, in no order and without "." and "..". Empty if it cannot be read.
std::vector<std::string> ListDirectory(const std::string& path);

// Blocks until `size` bytes have arrived. False at an error or an early end.
bool ReadExactly(int fd, void* data, size_t size);

bool WriteAll(int fd, std::string_view data);

// Returns the null-terminated array that exec takes. It points into `strings`.
std::vector<char*> ToArgv(const std::vector<std::string>& strings);

// A thread-safe strerror.
std::string ErrnoText(int error);

}  // namespace spotter
