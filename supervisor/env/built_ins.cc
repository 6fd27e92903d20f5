#include "supervisor/env/built_ins.h"

#include <algorithm>
#include <iterator>

#include "supervisor/guest/fork.h"

namespace spotter::internal {
namespace {

constexpr const char* kBuiltInTexts[] = {
// clang-format off
#include "supervisor/env/manifests/loop_tool.inc"
    ,
#include "supervisor/env/manifests/gcc.inc"
    ,
#include "supervisor/env/manifests/llvm.inc"
    ,
#include "supervisor/env/manifests/llvm_variants.inc"
    // clang-format on
};

struct BuiltInManifests {
  BuiltInManifests() {
    for (const char* text : kBuiltInTexts) {
      std::ranges::move(Manifest::Parse(text, {.name = "a built-in manifest", .built_in = true}),
                        std::back_inserter(all));
    }
  }
  std::vector<Manifest> all;
};

}  // namespace

const std::vector<Manifest>& BuiltIns() { return PerProcess<BuiltInManifests>().all; }

const Manifest* FindBuiltIn(std::string_view id) {
  const auto found = std::ranges::find(BuiltIns(), id, &Manifest::id);
  return found == BuiltIns().end() ? nullptr : &*found;
}

}  // namespace spotter::internal
