// A program that uses the system's Protobuf and C++ runtime, before and after it runs cases.c.
// That file is linked in with `main` renamed, or else is in the library that $PLUGIN names.

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

#include <google/protobuf/descriptor.h>
#include <google/protobuf/struct.pb.h>

extern "C" [[gnu::weak]] int RunCase(int argc, char** argv);

namespace {

bool OwnLibrariesWork() {
  google::protobuf::Struct sent;
  (*sent.mutable_fields())["key"].set_string_value("not a number");
  google::protobuf::Struct received;
  if (!received.ParseFromString(sent.SerializeAsString())) return false;
  // Spotter's messages belong to its own Protobuf, so they cannot clash with this program's.
  const auto* pool = google::protobuf::DescriptorPool::generated_pool();
  if (pool->FindMessageTypeByName("spotter.ServiceError")) return false;
  try {
    std::stoi(received.fields().at("key").string_value());
    return false;
  } catch (const std::invalid_argument&) {
    return true;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (!OwnLibrariesWork()) return 2;
  auto* run_case = &RunCase;
  if (const char* path = getenv("PLUGIN")) {
    const int flags = RTLD_NOW | (getenv("GLOBAL") ? RTLD_GLOBAL : RTLD_LOCAL);
    // A host may close a plugin and open it again.
    void* plugin = dlopen(path, flags);
    if (!plugin || dlclose(plugin) != 0) return 3;
    plugin = dlopen(path, flags);
    run_case = reinterpret_cast<decltype(run_case)>(dlsym(plugin, "RunCase"));
  }
  return run_case(argc, argv) == 0 && OwnLibrariesWork() ? 0 : 4;
}
