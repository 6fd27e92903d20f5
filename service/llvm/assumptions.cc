#include "service/llvm/assumptions.h"

#include <memory>

#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "service/llvm/module.h"

namespace spotter::llvm {
namespace {

// It has no pointer, whose spelling differs between versions.
constexpr char kProbe[] = R"(
declare i64 @g()
define i32 @f(i32 %a, i1 %c) {
entry:
  %slot = alloca i32
  %low = and i32 %a, 255
  %sum = add i32 %low, 1
  switch i32 %a, label %end [ i32 1, label %one  i32 7, label %two ]
one:
  %r = call i64 @g()
  %t = trunc i64 %r to i32
  br i1 %c, label %two, label %end
two:
  %same = icmp eq i32 %a, 9
  %s = select i1 %same, i32 %sum, i32 0
  br label %end
end:
  %p = phi i32 [ %sum, %entry ], [ %t, %one ], [ %s, %two ]
  ret i32 %p
})";
constexpr char kProbeInstCount[] =
    "12421210000000001000000000000001001000000100000000000000101110000000000";
constexpr char kProbeAutophase[] = "011011110111031214670131201110402101000011010001004122232";

// It has an addition that cannot overflow, which correlated-propagation marks with flags alone.
constexpr char kFlagProbe[] = R"(
define i32 @f(i8 %a) {
  %wide = zext i8 %a to i32
  %sum = add i32 %wide, 1
  ret i32 %sum
})";

}  // namespace

absl::Status CheckAssumptions() {
  ASSIGN_OR_RETURN(std::unique_ptr<Module> module, Module::Parse(kProbe, "probe"));
  if (absl::StrJoin(module->outline().InstCount(), "") != kProbeInstCount)
    return absl::UnimplementedError("InstCount would be wrong");
  if (absl::StrJoin(module->outline().Autophase(), "") != kProbeAutophase)
    return absl::UnimplementedError("Autophase would be wrong");

  ASSIGN_OR_RETURN(module, Module::Parse(kFlagProbe, "probe"));
  // The first run adds the flags, and the second finds nothing to do.
  for (int run = 0; run < 2; ++run) {
    const std::string before = module->Text();
    module->TakeChange();
    RETURN_IF_ERROR(module->Run("correlated-propagation"));
    if (module->TakeChange() != (module->Text() != before))
      return absl::UnimplementedError("action_had_no_effect would be wrong");
  }
  return absl::OkStatus();
}

}  // namespace spotter::llvm
