#include "service/loop_tool/arrays.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace spotter::loop_tool {
namespace {

constexpr float kUnwritten = -1;
constexpr int64_t kFloatsPerCacheLine = 16;

int64_t Pitch(int64_t elements) {
  return (elements + Arrays::kGuard + kFloatsPerCacheLine) / kFloatsPerCacheLine *
         kFloatsPerCacheLine;
}

}  // namespace

Arrays::Arrays(int64_t elements)
    : elements_(elements), storage_(3 * Pitch(elements) + kFloatsPerCacheLine) {
  const auto misalignment =
      reinterpret_cast<uintptr_t>(storage_.data()) / sizeof(float) % kFloatsPerCacheLine;
  a_ = storage_.data() + (kFloatsPerCacheLine - misalignment);
  b_ = a_ + Pitch(elements);
  c_ = b_ + Pitch(elements);
  // Small integers add exactly. The two prime periods make an element in the wrong place stand out.
  for (int64_t i = 0; i < elements + kGuard; ++i) {
    a_[i] = static_cast<float>(i % 1021);
    b_[i] = static_cast<float>(i % 4093 * 1024);
  }
}

void Arrays::ClearOutput(int64_t count) { std::fill_n(c_, count + kGuard, kUnwritten); }

absl::Status Arrays::CheckOutput(int64_t count) const {
  for (int64_t i = 0; i < count + kGuard; ++i) {
    if (const float expected = i < count ? a_[i] + b_[i] : kUnwritten; c_[i] != expected) {
      return absl::InternalError(absl::StrCat("the schedule computed a wrong result: element ", i,
                                              " of ", count, " is ", c_[i], ", not ", expected));
    }
  }
  return absl::OkStatus();
}

}  // namespace spotter::loop_tool
