#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "tests/support/assertions.h"

namespace spotter::test {

// A test that fails if it leaves a process, a descriptor or a working directory behind. Bazel's
// sandbox would hide all three. Orphans are adopted, so that none can escape the count.
class CleanTest : public ::testing::Test {
 protected:
  CleanTest();
  ~CleanTest() override;

  // What is left now, a line each.
  std::vector<std::string> Leaks() const;
  // The entries of $TMPDIR, where working directories go, except ThreadSanitizer's own file.
  std::vector<std::string> WorkingDirectories() const;

  // A path, or a new file, in a directory of this test's own.
  std::string Path(const std::string& name) const { return root_ + "/" + name; }
  std::string WriteFile(const std::string& name, const std::string& contents,
                        int mode = 0755) const;

  // Builds C or C++ source, by the name's extension, with the project's compiler. Returns the
  // program, whose name is `name` without that extension.
  std::string Compile(const std::string& name, const std::string& source,
                      const std::vector<std::string>& flags = {}) const;
  // An executable script, for the project's own Python.
  std::string WritePython(const std::string& name, const std::string& source) const;

  std::vector<std::string> warnings();

  // Variables that give a child the fake driver. See fakes/fake_cuda.cc for the modes.
  VariableChanges FakeDriver(const std::string& mode) const;
  // The same for a machine of four GPUs, with these changes. See fakes/fake_gpus.h.
  VariableChanges FourGpus(VariableChanges changes = {}) const;
  // The fake driver's log.
  std::string DriverLog() const;
  // Variables that differ from test to test, so that each gets a probe of its own.
  VariableChanges WithLibraryPath(const std::string& directory) const;

 private:
  std::string root_;
  std::set<std::string> descriptors_;
  std::mutex mutex_;
  std::vector<std::string> warnings_;
};

// The absolute path of a built file, such as "tests/fakes/faulty_service".
std::string Runfile(const std::string& path);

// The number in the environment variable, with which a developer lengthens a test, or else `usual`.
int CountFromEnvironment(const char* variable, int usual);

// Starts a program that is known never to use a GPU.
absl::StatusOr<Service> StartProgram(std::vector<std::string> command,
                                     const ServiceOptions& options = {});

// The faulty service with these flags. Its observation is "count", and its reward that count's
// rise.
EnvironmentSpec FaultySpec(std::vector<std::string> flags = {});

// Blocks until a process has ended, whoever its parent is.
void AwaitDeath(pid_t pid);

// Blocks until every child has ended, adopted ones included.
void ReapAllChildren();

// Forks a host that runs `body` and exits, with 0 only if no expectation failed.
pid_t ForkHost(const std::function<void()>& body);
// Waits for it.
bool Succeeded(pid_t host);

// A meeting point with a child. Opening a FIFO blocks until the other side opens it too.
class Fifo {
 public:
  explicit Fifo(std::string path);
  const std::string& path() const { return path_; }
  std::string Read() const;
  void Write(const std::string& text = "") const;

 private:
  std::string path_;
};

// Whether this machine has a real driver, where "no driver" cannot be staged.
bool MachineHasDriver();

}  // namespace spotter::test
