// Reads and writes that retry until they are complete. On failure, errno holds the reason.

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

// Reads the last `limit` bytes of a regular file. Other files give "", so a FIFO cannot block.
std::string ReadTail(const std::string& path, size_t limit);

// The names in a directory, in no order and without "." and "..". Empty if it cannot be read.
std::vector<std::string> ListDirectory(const std::string& path);

// Whether the directory's file system has next to no room for data, or for new files.
bool IsFull(const std::string& directory);

// Blocks until `size` bytes have arrived. Returns false on an error or an early end of file.
bool ReadExactly(int fd, void* data, size_t size);

bool WriteAll(int fd, std::string_view data);

// Returns the null-terminated array that exec takes. It points into `strings`.
std::vector<char*> ToArgv(const std::vector<std::string>& strings);

// A thread-safe strerror.
std::string ErrnoText(int error);

}  // namespace spotter
