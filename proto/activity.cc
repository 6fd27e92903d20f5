#include "proto/activity.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <ctime>

#include "absl/strings/str_cat.h"

namespace spotter::internal {
namespace {

using Words = std::array<uint64_t, sizeof(Activity) / sizeof(uint64_t)>;

constexpr char kLinkName[] = "/.activity";

int64_t CoarseNanoseconds() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace

Activity Activity::Now(int64_t session, Kind kind, int index, std::string_view name) {
  Activity activity{session, CoarseNanoseconds(), index, kind};
  name.copy(activity.name.data(), activity.name.size());
  return activity;
}

std::string_view Activity::Name() const { return {name.data(), strnlen(name.data(), name.size())}; }

absl::Duration Activity::Elapsed() const {
  return absl::Nanoseconds(CoarseNanoseconds()) - absl::Nanoseconds(began_ns);
}

ActivityBoard ActivityBoard::Create(const std::string& working_dir) {
  // A mapped file on disk would not do: a write to it can stall, or raise SIGBUS on a full disk.
  ActivityBoard board;
  board.file_.Reset(memfd_create("spotter-activity", MFD_CLOEXEC));
  const std::string target = absl::StrCat("/proc/", getpid(), "/fd/", board.file_.get());
  if (ftruncate(board.file_.get(), sizeof(Slots)) == 0 &&
      symlink(target.c_str(), (working_dir + kLinkName).c_str()) == 0) {
    board.Map(board.file_.get(), PROT_READ | PROT_WRITE);
  }
  return board;
}

ActivityBoard ActivityBoard::Open(const std::string& working_dir) {
  ActivityBoard board;
  const std::string path = working_dir + kLinkName;
  // If the service has a PID namespace of its own, the link leads to some other process's file.
  if (struct stat file = {}; !working_dir.empty() && stat(path.c_str(), &file) == 0 &&
                             S_ISREG(file.st_mode) && file.st_size == sizeof(Slots)) {
    board.Map(UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get(), PROT_READ);
  }
  return board;
}

void ActivityBoard::Post(const Activity& activity) {
  if (empty()) return;
  Slot& slot = (*slots_)[static_cast<uint64_t>(activity.session) % slots_->size()];
  const auto words = std::bit_cast<Words>(activity);
  for (size_t i = 0; i < words.size(); ++i) slot[i].store(words[i], std::memory_order_relaxed);
}

Activity ActivityBoard::Find(int64_t session) const {
  if (empty()) return {};
  const Activity activity = Read((*slots_)[static_cast<uint64_t>(session) % slots_->size()]);
  return activity.session == session ? activity : Activity();
}

std::vector<Activity> ActivityBoard::Running() const {
  std::vector<Activity> running;
  if (empty()) return running;
  for (const Slot& slot : *slots_) {
    const Activity activity = Read(slot);
    if (activity.kind != Activity::kIdle && !activity.failed) running.push_back(activity);
  }
  std::ranges::sort(running, {}, &Activity::began_ns);
  return running;
}

void ActivityBoard::Unmap::operator()(Slots* slots) const { munmap(slots, sizeof(Slots)); }

void ActivityBoard::Map(int file, int protection) {
  void* memory = mmap(nullptr, sizeof(Slots), protection, MAP_SHARED, file, 0);
  if (memory != MAP_FAILED) slots_.reset(static_cast<Slots*>(memory));
}

Activity ActivityBoard::Read(const Slot& slot) {
  Words words;
  for (size_t i = 0; i < words.size(); ++i) words[i] = slot[i].load(std::memory_order_relaxed);
  return std::bit_cast<Activity>(words);
}

}  // namespace spotter::internal
