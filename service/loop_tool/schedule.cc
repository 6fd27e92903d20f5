#include "service/loop_tool/schedule.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace spotter::loop_tool {

Schedule::Schedule(int64_t elements)
    : elements_(elements), loops_{{.size = elements, .threaded = true}, {}, {}} {}

void Schedule::Apply(Action action) {
  switch (action) {
    case kToggleMode:
      selecting_ = !selecting_;
      return;
    case kUp:
    case kDown:
      if (!selecting_) return Resize(action == kUp ? 1 : -1);
      cursor_ = (cursor_ + (action == kUp ? 1 : loops_.size() - 1)) % loops_.size();
      return;
    case kToggleThread:
      loops_[cursor_].threaded = !loops_[cursor_].threaded;
      return;
    case kSplit:
      return Split();
  }
}

int64_t Schedule::ElementsFrom(size_t depth) const {
  return depth == loops_.size() ? 1
                                : loops_[depth].size * ElementsFrom(depth + 1) + loops_[depth].tail;
}

void Schedule::Resize(int change) {
  if (cursor_ == 0) return;
  Loop& loop = loops_[cursor_];
  // Shrinking a loop that has a tail only removes the tail.
  const int64_t size = change < 0 && loop.tail > 0 ? loop.size : loop.size + change;
  const int64_t piece = size * ElementsFrom(cursor_ + 1);
  const int64_t whole = ElementsFrom(cursor_ - 1);
  if (size < 1 || piece > whole) return;
  loop.size = size;
  loop.tail = 0;
  loops_[cursor_ - 1].size = whole / piece;
  loops_[cursor_ - 1].tail = whole % piece;
}

void Schedule::Split() {
  if (loops_.size() == kMaxDepth) return;
  Loop& outer = loops_[cursor_];
  const Loop inner{.size = std::min<int64_t>(outer.size, 2)};
  outer.tail += outer.size % inner.size * ElementsFrom(cursor_ + 1);
  outer.size /= inner.size;
  loops_.insert(loops_.begin() + static_cast<ptrdiff_t>(cursor_) + 1, inner);
}

std::vector<int64_t> Schedule::ActionState() const {
  return {static_cast<int64_t>(cursor_), loops_[cursor_].size, loops_[cursor_].tail};
}

std::string Schedule::LoopTree(bool cuda) const {
  std::string tree;
  size_t label = 0;
  const auto print_loop = [&](size_t depth) {
    const Loop& loop = loops_[depth];
    absl::StrAppend(&tree, std::string(depth, ' '), "for a", std::string(depth, '\''), " in ",
                    loop.size);
    if (loop.tail > 0) absl::StrAppend(&tree, " r ", loop.tail);
    absl::StrAppend(&tree, " : L", label, " ");
    // The innermost loop is printed four times, and CompilerGym marks only the first as threaded.
    if (loop.threaded && label == depth) tree += cuda ? "[thread]" : "cpu_parallel [thread]";
    tree += '\n';
    ++label;
  };

  const size_t innermost = loops_.size() - 1;
  for (size_t depth = 0; depth < innermost; ++depth) print_loop(depth);
  for (const std::string_view statement :
       {"%0[a] <- read()", "%1[a] <- read()", "%2[a] <- add(%0, %1)", "%3[a] <- write(%2)"}) {
    print_loop(innermost);
    absl::StrAppend(&tree, std::string(innermost + 1, ' '), statement, " \n");
    ++label;
  }
  return tree;
}

std::string Schedule::Digest() const {
  std::string digest = absl::StrCat(cursor_, selecting_ ? "s" : "r");
  for (const Loop& loop : loops_)
    absl::StrAppend(&digest, loop.size, "+", loop.tail, loop.threaded ? "t" : ",");
  return digest;
}

std::vector<Level> Schedule::Lower() const {
  std::vector<Level> levels;
  for (size_t depth = 0; depth < loops_.size(); ++depth) {
    const int64_t stride = ElementsFrom(depth + 1);
    const int64_t trips = (ElementsFrom(depth) + stride - 1) / stride;
    // Drop loops that run once. The innermost is always kept, because it sets the vector length.
    if (trips > 1 || depth + 1 == loops_.size()) {
      levels.push_back({stride, trips, loops_[depth].threaded && trips > 1});
    }
  }
  return levels;
}

}  // namespace spotter::loop_tool
