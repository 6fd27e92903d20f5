#include "service/loop_tool/ptx.h"

#include <algorithm>

#include "absl/strings/substitute.h"

namespace spotter::loop_tool {
namespace {

constexpr int64_t kThreadsPerBlock = 256;

// The PTX version and target are old, so that every driver can compile them for its own GPU. Loop N
// counts in %iN up to %endN. %i0 is no loop's counter: it holds the start of the range.
constexpr char kPrologue[] = R"(.version 6.0
.target sm_50
.address_size 64

.visible .entry $0(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 count)
{
  .reg .pred %p;
  .reg .u32 %block, %width, %lane;
  .reg .u64 %a, %b, %c, %id, %at, %i<$1>, %end<$1>, %trip<$1>;
  .reg .f32 %x, %y;
  ld.param.u64 %a, [a];
  ld.param.u64 %b, [b];
  ld.param.u64 %c, [c];
  cvta.to.global.u64 %a, %a;
  cvta.to.global.u64 %b, %b;
  cvta.to.global.u64 %c, %c;
  mov.u64 %i0, 0;
  ld.param.u64 %end1, [count];
  mov.u32 %block, %ctaid.x;
  mov.u32 %width, %ntid.x;
  mov.u32 %lane, %tid.x;
  cvt.u64.u32 %id, %lane;
  mad.wide.u32 %id, %block, %width, %id;
)";

constexpr char kTakeTrip[] = R"(  rem.u64 %trip$0, %id, $1;
  div.u64 %id, %id, $1;
)";

constexpr char kSkipSpareThreads[] = R"(  setp.ne.u64 %p, %id, 0;
  @%p bra DONE1;
)";

// $0 is the loop, $1 the one around it, $2 the one inside it and $3 its stride.
constexpr char kStartThreaded[] = "  mad.lo.u64 %i$0, %trip$0, $3, %i$1;\n";
constexpr char kStartSerial[] = "  mov.u64 %i$0, %i$1;\nLOOP$0:\n";
constexpr char kEnter[] = R"(  setp.ge.u64 %p, %i$0, %end$0;
  @%p bra DONE$0;
  add.u64 %end$2, %i$0, $3;
  min.u64 %end$2, %end$2, %end$0;
)";
constexpr char kRepeat[] = "  add.u64 %i$0, %i$0, $3;\n  bra LOOP$0;\n";
constexpr char kLeave[] = "DONE$0:\n";

constexpr char kBody[] = R"(  mad.lo.u64 %at, %i$0, 4, %a;
  ld.global.f32 %x, [%at];
  mad.lo.u64 %at, %i$0, 4, %b;
  ld.global.f32 %y, [%at];
  add.f32 %x, %x, %y;
  mad.lo.u64 %at, %i$0, 4, %c;
  st.global.f32 [%at], %x;
)";

}  // namespace

Kernel GenerateKernel(const std::vector<Level>& levels) {
  const int depth = static_cast<int>(levels.size());
  std::string ptx = absl::Substitute(kPrologue, kKernelName, depth + 2);
  const auto emit = [&](std::string_view text, int loop) {
    absl::SubstituteAndAppend(&ptx, text, loop, loop - 1, loop + 1, levels[loop - 1].stride);
  };

  // The innermost threaded loop varies fastest, so that adjacent threads read adjacent elements.
  int64_t threads = 1;
  for (int loop = depth; loop > 0; --loop) {
    if (!levels[loop - 1].threaded) continue;
    absl::SubstituteAndAppend(&ptx, kTakeTrip, loop, levels[loop - 1].trips);
    threads *= levels[loop - 1].trips;
  }
  ptx += kSkipSpareThreads;

  for (int loop = 1; loop <= depth; ++loop) {
    emit(levels[loop - 1].threaded ? kStartThreaded : kStartSerial, loop);
    emit(kEnter, loop);
  }
  emit(kBody, depth);
  for (int loop = depth; loop > 0; --loop) {
    if (!levels[loop - 1].threaded) emit(kRepeat, loop);
    emit(kLeave, loop);
  }
  ptx += "  ret;\n}\n";

  const int64_t width = std::min(threads, kThreadsPerBlock);
  return {ptx, static_cast<unsigned>((threads + width - 1) / width), static_cast<unsigned>(width)};
}

}  // namespace spotter::loop_tool
