#include "tests/support/clean_test.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/pidfd.h"
#include "base/process_table.h"
#include "base/unique_fd.h"
#include "supervisor/guest/wait.h"
#include "supervisor/host/cuda.h"

namespace spotter::test {
namespace {

namespace fs = std::filesystem;

std::set<std::string> OpenDescriptors() {
  std::set<std::string> descriptors;
  for (const std::string& fd : ListDirectory("/proc/self/fd")) {
    std::error_code closed;
    const fs::path target = fs::read_symlink("/proc/self/fd/" + fd, closed);
    if (!closed) descriptors.insert(fd + " -> " + target.string());
  }
  return descriptors;
}

std::string CondaPrefix() { return ReadFile(Runfile("../conda/prefix.txt")).value_or(""); }

}  // namespace

CleanTest::CleanTest() : root_(::testing::TempDir() + "XXXXXX"), descriptors_(OpenDescriptors()) {
  EXPECT_NE(mkdtemp(root_.data()), nullptr);
  fs::create_directory(Path("tmp"));
  setenv("TMPDIR", Path("tmp").c_str(), 1);
  setenv("SPOTTER_LIBEXEC", Runfile("libexec/spotter").c_str(), 1);
  setenv("XDG_STATE_HOME", Path("state").c_str(), 1);
  // Tests share neither leases with each other nor anything with the user's displays and job.
  setenv("SPOTTER_LEASE_SCOPE", root_.c_str(), 1);
  setenv("SPOTTER_FIND_DISPLAYS", "0", 1);
  for (const char* name : {"DISPLAY", "OMP_NUM_THREADS"}) unsetenv(name);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  SetLogCallback([this](LogLevel level, std::string_view line) {
    const std::scoped_lock lock(mutex_);
    if (level == LogLevel::kWarning) warnings_.emplace_back(line);
  });
}

CleanTest::~CleanTest() {
  SetLogCallback(nullptr);
  EXPECT_THAT(Leaks(), IsEmpty());
}

std::vector<std::string> CleanTest::Leaks() const {
  std::vector<std::string> leaks = WorkingDirectories();
  for (const internal::ProcessEntry& process : internal::ListProcesses()) {
    if (process.parent != getpid()) continue;
    leaks.push_back("process " +
                    ReadFile(absl::StrCat("/proc/", process.pid, "/stat"), 40).value_or(""));
  }
  for (const std::string& descriptor : OpenDescriptors()) {
    if (!descriptors_.contains(descriptor)) leaks.push_back("descriptor " + descriptor);
  }
  return leaks;
}

std::vector<std::string> CleanTest::WorkingDirectories() const {
  std::vector<std::string> names = ListDirectory(Path("tmp"));
  // Before main(), ThreadSanitizer creates this file and at once removes it. A process that is
  // killed between those two steps leaves the file, through no fault of Spotter's.
  std::erase_if(names, [](const std::string& name) { return name.starts_with("tsan.rodata."); });
  return names;
}

std::string CleanTest::WriteFile(const std::string& name, const std::string& contents,
                                 int mode) const {
  fs::create_directories(fs::path(Path(name)).parent_path());
  std::ofstream(Path(name), std::ios::binary) << contents;
  chmod(Path(name).c_str(), mode);
  return Path(name);
}

std::string CleanTest::Compile(const std::string& name, const std::string& source,
                               const std::vector<std::string>& flags) const {
  const std::string program = Path(name.substr(0, name.rfind('.')));
  std::vector<std::string> command = {
      CondaPrefix() + "/bin/x86_64-conda-linux-gnu-" + (name.ends_with(".c") ? "gcc" : "g++"),
      WriteFile(name, source),
      "-g",
      "-pthread",
      "-o",
      program};
  command.insert(command.end(), flags.begin(), flags.end());
  const ProcessExit exit = Must(Must(Process::Start({command})).Wait(absl::InfiniteDuration()));
  if (exit.exit_code != 0) throw std::runtime_error(exit.stderr_tail);
  return program;
}

std::string CleanTest::WritePython(const std::string& name, const std::string& source) const {
  return WriteFile(name, absl::StrCat("#!", CondaPrefix(), "/bin/python3\n", source));
}

std::vector<std::string> CleanTest::warnings() {
  const std::scoped_lock lock(mutex_);
  return warnings_;
}

VariableChanges CleanTest::WithLibraryPath(const std::string& directory) const {
  return {{"LD_LIBRARY_PATH", directory},
          {"FAKE_CUDA_LOG", Path("driver.log")},
          {"CUDA_VISIBLE_DEVICES", std::nullopt}};
}

VariableChanges CleanTest::FakeDriver(const std::string& mode) const {
  VariableChanges variables = WithLibraryPath(Runfile("tests/fakes"));
  variables["FAKE_CUDA"] = mode;
  return variables;
}

VariableChanges CleanTest::FourGpus(VariableChanges changes) const {
  changes.try_emplace("FAKE_GPUS", "4");
  changes.merge(FakeDriver("ready"));
  return changes;
}

std::string CleanTest::DriverLog() const { return ReadFile(Path("driver.log")).value_or(""); }

std::string Runfile(const std::string& path) {
  return absl::StrCat(getenv("TEST_SRCDIR"), "/spotter/", path);
}

int CountFromEnvironment(const char* variable, int usual) {
  const char* chosen = getenv(variable);
  return chosen ? std::stoi(chosen) : usual;
}

absl::StatusOr<Service> StartProgram(std::vector<std::string> command,
                                     const ServiceOptions& options) {
  return Service::Start({.command = std::move(command), .gpu_use = GpuUse::kNever}, options);
}

EnvironmentSpec FaultySpec(std::vector<std::string> flags) {
  flags.insert(flags.begin(), Runfile("tests/fakes/faulty_service"));
  return {.program = {.command = flags, .gpu_use = GpuUse::kNever},
          .observation_space = "count",
          .rewards = {{"up", "count", RewardSpace::Goal::kMaximize}, {"down", "count"}}};
}

void AwaitDeath(pid_t pid) {
  const UniqueFd process = OpenPidfd(pid);
  if (process.valid()) WaitFor(process.get(), POLLIN, internal::Deadline(absl::InfiniteDuration()));
}

void ReapAllChildren() {
  while (wait(nullptr) > 0) continue;
}

pid_t ForkHost(const std::function<void()>& body) {
  fflush(nullptr);
  const pid_t pid = fork();
  if (pid != 0) return pid;
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  fflush(nullptr);
  _exit(::testing::Test::HasFailure() ? 1 : 0);
}

bool Succeeded(pid_t host) {
  int status = -1;
  return waitpid(host, &status, 0) == host && status == 0;
}

Fifo::Fifo(std::string path) : path_(std::move(path)) { mkfifo(path_.c_str(), 0600); }

std::string Fifo::Read() const { return ReadFile(path_).value_or(""); }

void Fifo::Write(const std::string& text) const {
  WriteAll(UniqueFd(open(path_.c_str(), O_WRONLY | O_CLOEXEC)).get(), text);
}

bool MachineHasDriver() { return internal::DriverFileIsVisible({}); }

}  // namespace spotter::test
