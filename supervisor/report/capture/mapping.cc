// Describes the memory at a fault's address. The dying process does this itself, because a full or
// truncated file is often removed as soon as that process has gone.

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <string_view>

#include "supervisor/report/capture/capture.h"

namespace spotter::capture {
namespace {

// A line of /proc/self/maps is "START-END PERMISSIONS OFFSET DEVICE INODE PATH".
using MapsLine = std::array<char, 512>;

// Removes the first field of `rest`, with the separators that follow it, and returns the field.
std::string_view TakeField(std::string_view& rest, char separator = ' ') {
  std::string_view field = rest;
  // substr() could throw, and this library has no C++ runtime.
  field.remove_suffix(rest.size() - std::min(rest.find(separator), rest.size()));
  rest.remove_prefix(std::min(rest.find_first_not_of(separator, field.size()), rest.size()));
  return field;
}

uint64_t Hexadecimal(std::string_view digits) {
  uint64_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number, 16);
  return number;
}

// Copies the line for `address` into `line`, which it ends with a null. Returns false if none.
bool FindMapping(uintptr_t address, MapsLine& line) {
  const UniqueFd maps(open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
  std::array<char, 512> chunk;
  size_t size = 0;
  for (ssize_t count = 0; (count = read(maps.get(), chunk.data(), chunk.size())) > 0;) {
    for (const char byte : std::string_view(chunk.data(), count)) {
      if (byte != '\n') {
        if (size + 1 < line.size()) line[size++] = byte;
        continue;
      }
      line[size] = '\0';
      size = 0;
      std::string_view rest = line.data();
      if (Hexadecimal(TakeField(rest, '-')) > address) return false;
      if (address < Hexadecimal(TakeField(rest))) return true;
    }
  }
  return false;
}

// Cuts `path` short at its last slash.
FileState InspectFile(char* path, uint64_t offset) {
  if (*path != '/') return kUnremarkable;
  if (struct stat file = {}; stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
                             offset >= static_cast<uint64_t>(file.st_size)) {
    return kShorterThanMapping;
  }
  // The file may have been deleted, so ask about its directory. Anonymous shared memory has a name
  // such as "/memfd:x", whose directory is empty and so is never full.
  *std::strrchr(path, '/') = '\0';
  struct statvfs disk = {};
  constexpr uint64_t kSpareBytes = 64 << 10;
  const bool full =
      statvfs(path, &disk) == 0 && disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < kSpareBytes;
  return full ? kOnFullDisk : kUnremarkable;
}

}  // namespace

void DescribeMapping(uintptr_t address, Text& line) {
  MapsLine found{};
  if (!FindMapping(address, found)) return;
  std::string_view rest = found.data();
  const uint64_t start = Hexadecimal(TakeField(rest));
  const std::string_view permissions = TakeField(rest);
  const uint64_t offset = Hexadecimal(TakeField(rest)) + (address - start);
  TakeField(rest);
  TakeField(rest);
  MapsLine path{};
  std::ranges::copy(rest, path.begin());
  line.Add(" ").AddNumber(InspectFile(path.data(), offset)).Add(" ");
  line.Add(permissions.data(), permissions.size()).Add(" ").Add(rest.data(), rest.size());
}

}  // namespace spotter::capture
