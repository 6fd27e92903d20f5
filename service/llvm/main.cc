// The service behind llvm-v0. docs/llvm.md describes it.

#include <malloc.h>

#include <cstdlib>
#include <memory>

#include "absl/strings/str_cat.h"
#include "service/llvm/assumptions.h"
#include "service/llvm/session.h"

namespace spotter::llvm {
namespace {

// Exits the service unless it can count this LLVM's instructions correctly.
bool RequireKnownLlvm() {
  const absl::Status checked = CheckAssumptions();
  if (checked.ok()) return true;
  compiler::ExitMissingDependency("library",
                                  absl::StrCat("an LLVM that Spotter knows (with LLVM ",
                                               Installed().major, ", ", checked.message(), ")"),
                                  "Upgrade Spotter, or choose an LLVM from 14 to 23 with the "
                                  "compiler option or $SPOTTER_LLVM.");
}

}  // namespace
}  // namespace spotter::llvm

// conda-forge's jemalloc replaces free() but not aligned_alloc(). Without this definition, a
// preloaded libstdc++ would take aligned memory from glibc and return it to jemalloc, which
// crashes.
extern "C" void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return memalign(alignment, size);
}

int main(int argc, char** argv) {
  spotter::llvm::BenchmarkCaches caches;
  return spotter::ServiceMain(argc, argv, [&] {
    // The check is made here because LLVM is chosen by a flag, which ServiceMain() parses.
    [[maybe_unused]] static const bool known = spotter::llvm::RequireKnownLlvm();
    return std::make_unique<spotter::llvm::LlvmSession>(caches);
  });
}
