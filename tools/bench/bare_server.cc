// A minimal gRPC service, as a baseline. It prints its address, and answers GetVersion.

#include <iostream>

#include <grpcpp/grpcpp.h>

#include "proto/compiler_gym.grpc.pb.h"

namespace {

class Service final : public compiler_gym::CompilerGymService::Service {
  grpc::Status GetVersion(grpc::ServerContext*, const compiler_gym::GetVersionRequest*,
                          compiler_gym::GetVersionReply*) override {
    return grpc::Status::OK;
  }
};

}  // namespace

int main() {
  Service service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  const auto server = builder.RegisterService(&service).BuildAndStart();
  std::cout << "127.0.0.1:" << port << "\n" << std::flush;
  server->Wait();
}
