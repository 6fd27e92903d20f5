// Writes a thread's raw stack. Symbols are found later, outside the dying process.

#include <fcntl.h>
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include "supervisor/report/capture/capture.h"

namespace spotter::capture {
namespace {

constexpr int kMaxFrames = 128;

struct Walk {
  const Text& path;
  Text header;
  UniqueFd file;
  uintptr_t address = 0;
  int frames = 0;
};

int WriteIfInObject(dl_phdr_info* object, size_t, void* data) {
  const Walk& walk = *static_cast<Walk*>(data);
  const uintptr_t offset = walk.address - object->dlpi_addr;
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    const Elf64_Phdr& segment = object->dlpi_phdr[i];
    if (segment.p_type != PT_LOAD || offset - segment.p_vaddr >= segment.p_memsz) continue;
    // The loader has no name for the program itself, and a library's may be relative.
    std::array<char, 1024> link{};
    if (*object->dlpi_name != '/') {
      const bool relative = std::strchr(object->dlpi_name, '/');
      [[maybe_unused]] const ssize_t size = readlink(!*object->dlpi_name ? "/proc/self/exe"
                                                     : relative          ? "/proc/self/cwd"
                                                                         : "",
                                                     link.data(), link.size() - 2);
      if (relative) link[std::strlen(link.data())] = '/';
    }
    Write(walk.file,
          Text().AddNumber(offset, 16).Add(" ").Add(link.data()).Add(object->dlpi_name).Add("\n"));
    return 1;
  }
  return 0;
}

// Each line is written at once, so a stack that is too corrupt to finish still gives its top.
_Unwind_Reason_Code WriteFrame(_Unwind_Context* context, void* data) {
  Walk& walk = *static_cast<Walk*>(data);
  int interrupted = 0;
  const uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
  // The frames before the interrupted one are the handler's.
  if (address == 0 || (walk.frames == 0 && !interrupted)) return _URC_NO_REASON;
  if (walk.frames == 0) {
    unlink(walk.path.c_str());
    walk.file = Open(walk.path, O_CREAT | O_EXCL);
    Write(walk.file, walk.header);
  }
  // A return address may belong to the line after the call, so step back into the call.
  walk.address = interrupted ? address : address - 1;
  if (dl_iterate_phdr(WriteIfInObject, &walk) == 0)
    Write(walk.file, Text().AddNumber(address, 16).Add(" \n"));
  return ++walk.frames < kMaxFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

}  // namespace

UniqueFd Open(const Text& path, int flags) {
  return UniqueFd(open(path.c_str(), flags | O_WRONLY | O_CLOEXEC, 0600));
}

void Write(const UniqueFd& file, const Text& text) {
  [[maybe_unused]] const ssize_t written = write(file.get(), text.c_str(), text.size());
}

void Record(const Text& path, const Fault& fault) {
  Walk walk{path};
  walk.header.AddNumber(getpid());
  for (const uint64_t field : std::array<uint64_t, 6>{
           static_cast<uint64_t>(fault.signal), static_cast<uint64_t>(fault.origin),
           static_cast<uint64_t>(fault.code), fault.address, fault.instruction,
           fault.out_of_descriptors}) {
    walk.header.Add(" ").AddNumber(field);
  }
  if (fault.code > 0) DescribeMapping(fault.address, walk.header);
  walk.header.Add("\n");
  _Unwind_Backtrace(WriteFrame, &walk);
}

}  // namespace spotter::capture
