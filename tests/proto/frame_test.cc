#include "proto/frame.h"

#include <pthread.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "base/io.h"
#include "proto/frame_server.h"
#include "tests/support/assertions.h"

namespace spotter::test {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

class FrameTest : public ::testing::Test {
 protected:
  FrameTest() {
    std::array<int, 2> fds;
    socketpair(AF_UNIX, SOCK_STREAM, 0, fds.data());
    near_.Reset(fds[0]);
    far_.Reset(fds[1]);
  }

  absl::StatusOr<frames::Frame> ReceiveBytes(const std::string& bytes) {
    WriteAll(near_.get(), bytes);
    near_.Reset();
    return frames::Receive(far_.get());
  }

  UniqueFd near_;
  UniqueFd far_;
};

// Services built on an older runtime rely on exactly these bytes.
TEST_F(FrameTest, BytesOnTheWireAreFixed) {
  Must(frames::Send(near_.get(), {.call_id = 0x0102, .method = frames::Method::kStep, .status = 5},
                    "abc"));
  std::string bytes(19, '\0');
  ASSERT_TRUE(ReadExactly(far_.get(), bytes.data(), bytes.size()));
  EXPECT_EQ(bytes, "SPOT\3\0\0\0\2\1\0\0\6\0\5\0abc"s);
}

TEST_F(FrameTest, PayloadsOfAnySizeArriveWhole) {
  for (const size_t size : {0, 1, 4079, 4080, 4081, 5 << 20}) {
    std::string payload(size, '\0');
    for (size_t i = 0; i < size; ++i) payload[i] = static_cast<char>(i % 251);
    const std::jthread sender([&] { Must(frames::Send(near_.get(), {.call_id = 7}, payload)); });
    const frames::Frame frame = Must(frames::Receive(far_.get()));
    EXPECT_EQ(frame.header.call_id, 7);
    EXPECT_TRUE(frame.payload == payload) << size;
  }
}

TEST_F(FrameTest, TextIsRefusedWithoutWaitingForAWholeHeader) {
  EXPECT_TRUE(absl::IsDataLoss(ReceiveBytes("hi\n").status()));
}

TEST_F(FrameTest, OversizedFrameIsRefused) {
  EXPECT_TRUE(absl::IsDataLoss(ReceiveBytes("SPOT\xff\xff\xff\xff\0\0\0\0\0\0\0\0"s).status()));
}

TEST_F(FrameTest, TruncatedFrameMeansThePeerHasGone) {
  EXPECT_TRUE(absl::IsUnavailable(ReceiveBytes("SPOT\x09\0\0\0\0\0\0\0\0\0\0\0abc"s).status()));
}

TEST_F(FrameTest, SendingToAClosedPeerRaisesNoSignal) {
  far_.Reset();
  EXPECT_TRUE(absl::IsUnavailable(frames::Send(near_.get(), {}, "abc")));
}

TEST_F(FrameTest, OfferIsIgnoredIfAnotherFileHasItsNumber) {
  setenv(frames::kOfferVariable, frames::DescribeOffer(near_.get(), far_.get()).c_str(), 1);
  EXPECT_FALSE(frames::TakeOffer().valid());
  setenv(frames::kOfferVariable, frames::DescribeOffer(far_.get(), far_.get()).c_str(), 1);
  EXPECT_EQ(frames::TakeOffer().Release(), far_.get());
  EXPECT_EQ(getenv(frames::kOfferVariable), nullptr);
}

TEST_F(FrameTest, ServerThatCannotStartAThreadRefusesTheCallAndCarriesOn) {
  const std::jthread server([&] {
    frames::Serve(far_.get(), [](frames::Method, const std::string& request) {
      return frames::Reply{0, request};
    });
  });
  std::array<int, 2> fds;
  socketpair(AF_UNIX, SOCK_STREAM, 0, fds.data());
  const UniqueFd ours(fds[0]);
  const UniqueFd theirs(fds[1]);
  const auto call = [&] {
    Must(frames::Send(ours.get(), {}, "hello"));
    return Must(frames::Receive(ours.get()));
  };

  // No machine has room for a stack of this size.
  pthread_attr_t usual;
  pthread_attr_t impossible;
  pthread_getattr_default_np(&usual);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, size_t{1} << 60);
  pthread_setattr_default_np(&impossible);
  Must(frames::SendSocket(near_.get(), theirs.get(), [](int) { return absl::OkStatus(); }));
  const frames::Frame refusal = call();
  pthread_setattr_default_np(&usual);

  EXPECT_EQ(refusal.header.status, static_cast<int>(absl::StatusCode::kResourceExhausted));
  EXPECT_THAT(refusal.payload, HasSubstr("cannot start a thread"));
  EXPECT_EQ(call().payload, "hello");
  near_.Reset();
}

}  // namespace
}  // namespace spotter::test
