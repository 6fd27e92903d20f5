// Services that bind every interface, awkward mounts, and other users.

#include <sys/mount.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/io.h"
#include "base/process_table.h"
#include "supervisor/channel/handshake.h"
#include "tests/support/isolated_test.h"

namespace spotter::test {
namespace {

class NamespaceTest : public IsolatedTest {
 protected:
  // A new file system at Path(name).
  std::string Mount(const std::string& name, int flags, bool full = false) const {
    std::filesystem::create_directory(Path(name));
    EXPECT_EQ(mount("none", Path(name).c_str(), "tmpfs", flags, "size=1m"), 0);
    if (full) WriteFile(name + "/filler", std::string(size_t{1} << 20, 'x'));
    return Path(name);
  }

  static bool IsExposed(const Service& service) {
    const int port = std::stoi(ReadFile(service.working_dir() + "/port.txt").value_or(""));
    const std::string table =
        ReadFile("/proc/self/net/tcp").value_or("") + ReadFile("/proc/self/net/tcp6").value_or("");
    return internal::ListensBeyondLoopback(table, port);
  }

  std::string StaticWrapper() const {
    return Compile(
        "static.c",
        "#include <unistd.h>\nint main(int n, char** argv) { execv(argv[1], argv + 1); }",
        {"-static"});
  }

  const std::string foreign_ = Runfile("tests/fakes/foreign_service");
};

TEST_F(NamespaceTest, ServiceThatBindsEveryInterfaceGetsOnlyLoopback) {
  const std::string wrapper =
      WritePython("wrapper.py",
                  "import subprocess, sys\nsubprocess.run(['" + foreign_ + "', *sys.argv[1:]])\n");
  Isolated([&] {
    for (const std::string address : {"0.0.0.0:0", "[::]:0"}) {
      for (const std::string& program : {foreign_, wrapper}) {
        Service service =
            Must(StartProgram({program}, {.variables = {{"FOREIGN_ADDRESS", address}}}));
        EXPECT_FALSE(IsExposed(service)) << address;
        Must(service.StartSession({}));
      }
    }
    EXPECT_THAT(warnings(), IsEmpty());
  });
}

TEST_F(NamespaceTest, EveryKindOfTcpSocketIsConfined) {
  const std::string program = WritePython("svc.py", R"(import socket
for server in [socket.create_server(("", 0)), *([socket.create_server(("", 0), family=socket.AF_INET6, dualstack_ipv6=both) for both in (False, True)] if socket.has_dualstack_ipv6() else [])]:
    print(server.getsockname()[0], end=" "))");
  Isolated([&] {
    EXPECT_THAT(ErrorOf(StartProgram({program})).stdout_tail(),
                ::testing::AnyOf("127.0.0.1 ::1 ::ffff:127.0.0.1 ", "127.0.0.1 "));
  });
}

TEST_F(NamespaceTest, ProgramThatIsNoServiceIsNotConfined) {
  const std::string program =
      WritePython("a.py", "import socket; print(socket.create_server(('', 0)).getsockname()[0])");
  Isolated([&] {
    Process exec = Must(
        Process::Start({{Runfile("tools/spotter/spotter"), "exec", "--gpus", "0", "--", program}}));
    EXPECT_EQ(Must(exec.Wait(absl::InfiniteDuration())).stdout_tail, "0.0.0.0\n");
  });
}

TEST_F(NamespaceTest, ServiceThatCannotBeConfinedDrawsAWarning) {
  const std::string wrapper = StaticWrapper();
  Isolated([&] {
    const Service service =
        Must(StartProgram({wrapper, foreign_}, {.variables = {{"FOREIGN_ADDRESS", "0.0.0.0:0"}}}));
    EXPECT_TRUE(IsExposed(service));
    EXPECT_THAT(warnings(), ElementsAre(AllOf(HasSubstr("for other machines too"),
                                              HasSubstr("because it is linked statically"))));
  });
}

TEST_F(NamespaceTest, ServiceThatOtherUsersCanCallDrawsOneWarning) {
  const std::string wrapper = StaticWrapper();
  Isolated([&] {
    for (int start = 0; start < 2; ++start) Must(StartProgram({wrapper, foreign_}));
    EXPECT_THAT(warnings(), ElementsAre(AllOf(HasSubstr("any user of this machine can call"),
                                              HasSubstr("because it is linked statically"))));
  });
}

// Newer versions of gVisor list each thread of a child. The file that is mounted here does the
// same.
TEST_F(NamespaceTest, ThreadsThatAreListedAsChildrenCountOnce) {
  if (access("/proc/thread-self/children", R_OK) != 0) GTEST_SKIP() << "there is no such file";
  Isolated([&] {
    const Service service = Must(StartProgram({foreign_}));
    const pid_t keeper = Must(internal::ReadProcess(service.pid())).parent;
    const auto threads = ListDirectory(absl::StrCat("/proc/", service.pid(), "/task"));
    ASSERT_GT(threads.size(), 1);
    ASSERT_EQ(mount(WriteFile("children", absl::StrJoin(threads, " ")).c_str(),
                    absl::StrCat("/proc/", keeper, "/task/", keeper, "/children").c_str(), "",
                    MS_BIND, ""),
              0);
    EXPECT_THAT(internal::ListDescendants(keeper), ElementsAre(service.pid()));
  });
}

TEST_F(NamespaceTest, FullSharedMemoryIsNamed) {
  const std::string program = WritePython("svc.py", R"(import mmap, os
file = os.open("/dev/shm/block", os.O_CREAT | os.O_RDWR)
os.ftruncate(file, 4 << 20)
mmap.mmap(file, 0).write(bytes(4 << 20)))");
  Isolated([&] {
    ASSERT_EQ(mount("none", "/dev/shm", "tmpfs", 0, "size=1m"), 0);
    const ServiceError error = ErrorOf(StartProgram({program}));
    EXPECT_THAT(error, Is(ServiceError::SYSTEM, "no shared memory left"));
    EXPECT_THAT(error.hint(), HasSubstr("--shm-size"));
  });
}

TEST_F(NamespaceTest, ScratchThatIsNoexecFullOrReadOnly) {
  Isolated([&] {
    const std::string noexec = Mount("noexec", MS_NOEXEC);
    for (const std::string& scratch :
         {noexec, Mount("full", 0, /*full=*/true), Mount("read_only", MS_RDONLY)}) {
      Service service = Must(StartProgram({foreign_}, {.variables = {{"TMPDIR", scratch}}}));
      EXPECT_EQ(service.working_dir().starts_with(scratch), scratch == noexec);
      Must(service.StartSession({}));
    }
    EXPECT_THAT(ErrorOf(StartProgram({WriteFile("noexec/svc", "#!/bin/sh\n")})),
                Is(ServiceError::NOT_EXECUTABLE, "mounted noexec"));
  });
}

TEST_F(NamespaceTest, FullOrReadOnlyDiskLosesTheReportAndNotTheError) {
  Isolated([&] {
    for (const std::string& disk :
         {Mount("full", 0, /*full=*/true), Mount("read_only", MS_RDONLY)}) {
      setenv("XDG_STATE_HOME", disk.c_str(), 1);
      const ServiceError error = ErrorOf(StartProgram({"false"}));
      EXPECT_THAT(error, Is(ServiceError::EXITED, "code 1"));
      EXPECT_EQ(error.report(), "");
      EXPECT_THAT(ListDirectory(disk + "/spotter/crashes"), IsEmpty());
    }
    EXPECT_THAT(warnings(), ElementsAre(HasSubstr("No space left"), HasSubstr("not stored")));
  });
}

TEST_F(NamespaceTest, TwoUsersShareATemporaryDirectory) {
  Service first = Must(StartProgram({foreign_}));
  Isolated(
      [&] {
        const Service second = Must(StartProgram({foreign_}));
        EXPECT_THAT(second.working_dir(), StartsWith(Path("tmp/spotter-4242-")));
        EXPECT_EQ(std::filesystem::status(second.working_dir()).permissions(),
                  std::filesystem::perms::owner_all);
      },
      /*user=*/4242);
  EXPECT_THAT(WorkingDirectories(),
              ElementsAre(std::filesystem::path(first.working_dir()).filename().string()));
  Must(first.StartSession({}));
}

}  // namespace
}  // namespace spotter::test
