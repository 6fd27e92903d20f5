#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "proto/activity.h"

namespace spotter::runtime {

// Keeps one call's entry on the board up to date. Unless Succeed() is called, the last activity is
// left there as failed, so that the host can name it in the call's error.
class PostedActivity {
 public:
  PostedActivity(internal::ActivityBoard& board, int64_t session)
      : board_(board), activity_{session} {}
  PostedActivity(const PostedActivity&) = delete;
  PostedActivity& operator=(const PostedActivity&) = delete;
  ~PostedActivity() {
    activity_.failed = activity_.kind != internal::Activity::kIdle;
    board_.Post(activity_);
  }

  void Begin(internal::Activity::Kind kind, int index = 0, std::string_view name = "") {
    board_.Post(activity_ = internal::Activity::Now(activity_.session, kind, index, name));
  }

  absl::Status Succeed() {
    activity_.kind = internal::Activity::kIdle;
    return absl::OkStatus();
  }

 private:
  internal::ActivityBoard& board_;
  internal::Activity activity_;
};

}  // namespace spotter::runtime
