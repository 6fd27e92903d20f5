// Lists the loaded objects for the unwinder, without the loader's lock if need be. The linker sends
// this library's calls of dl_iterate_phdr() here.
//
// A sampled thread may have been interrupted inside the loader, or may hold something that the
// loader's owner is waiting for. If it then waited for the lock, a healthy service would deadlock.

#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>

#include "supervisor/report/capture/capture.h"

using ObjectVisitor = int (*)(dl_phdr_info* object, size_t size, void* data);

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __real_dl_iterate_phdr(ObjectVisitor visit, void* data);

namespace spotter::capture {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local bool avoid_lock = false;

// NOLINTBEGIN(performance-no-int-to-ptr)

// Finds an object's program headers. Returns false if they are not where linkers put them.
bool Describe(const link_map& object, dl_phdr_info& info) {
  info = {object.l_addr, object.l_name};
  if (&object == _r_debug.r_map) {
    info.dlpi_phdr = reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR));
    info.dlpi_phnum = getauxval(AT_PHNUM);
    return true;
  }
  // The system call fails if the page is not mapped.
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(object.l_addr);
  if (unsigned char resident = 0; syscall(SYS_mincore, header, 1, &resident) != 0 ||
                                  !std::equal(header->e_ident, header->e_ident + SELFMAG, ELFMAG)) {
    return false;
  }
  info.dlpi_phdr = reinterpret_cast<const Elf64_Phdr*>(object.l_addr + header->e_phoff);
  info.dlpi_phnum = header->e_phnum;
  return true;
}

// NOLINTEND(performance-no-int-to-ptr)

// Follows the list that the loader keeps for debuggers, and gives up while that list is changing.
int VisitWithoutLock(ObjectVisitor visit, void* data) {
  int result = 0;
  for (const link_map* object = _r_debug.r_map;
       object && result == 0 && _r_debug.r_state == r_debug::RT_CONSISTENT;
       object = object->l_next) {
    // The short size turns off the unwinder's cache, which relies on the lock.
    if (dl_phdr_info info = {}; Describe(*object, info))
      result = visit(&info, offsetof(dl_phdr_info, dlpi_adds), data);
  }
  return result;
}

}  // namespace

void RecordSample(const Text& path) {
  avoid_lock = true;
  Record(path, Fault());
  avoid_lock = false;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __wrap_dl_iterate_phdr(ObjectVisitor visit, void* data) {
  return avoid_lock ? VisitWithoutLock(visit, data) : __real_dl_iterate_phdr(visit, data);
}

}  // namespace spotter::capture
