// Usage: spotter-symbolize FILE
//
// FILE has a line for each frame, with its offset and its object's path. FILE.txt gets a line for
// each function at that frame, and then an empty line. This is a separate program
// because reading a large binary's debug information can take gigabytes, or crash.

#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>
#include <string>
#include <string_view>

#include <cpptrace/cpptrace.hpp>
#include <cpptrace/utils.hpp>

namespace {

std::string Without(std::string text, std::string_view noise) {
  for (size_t at = 0; (at = text.find(noise)) != text.npos;) text.erase(at, noise.size());
  return text;
}

// Tidies a Rust symbol. The C++ demangler leaves a hash on legacy names, and v0 names mangled.
std::string RustPath(const std::string& symbol) {
  static const std::regex crate(R"(Cs\w*?_(?=\d))");
  static const std::regex hash("::h[0-9a-f]{16}$");
  std::smatch match;
  if (!symbol.starts_with("_R") || !std::regex_search(symbol, match, crate))
    return std::regex_replace(symbol, hash, "");
  std::string path;
  std::istringstream rest(match.suffix());
  for (size_t size = 0;
       std::isdigit(rest.peek()) && rest >> size && size > 0 && size < symbol.size();) {
    if (rest.peek() == '_') rest.ignore();
    std::string name(size, '?');
    rest.read(name.data(), std::ssize(name));
    path += (path.empty() ? "" : "::") + name;
  }
  return path;
}

void Symbolize(const std::string& frames) {
  std::ifstream in(frames);
  std::ofstream out(frames + ".txt");
  std::string path;
  for (cpptrace::frame_ptr offset = 0;
       in >> std::hex >> offset && in.ignore() && std::getline(in, path);) {
    const std::string object = std::filesystem::path(path).filename();
    // One address resolves to several frames if functions were inlined, innermost first.
    cpptrace::stacktrace trace;
    if (std::error_code error; std::filesystem::is_regular_file(path, error)) {
      trace = cpptrace::object_trace{{{offset, offset, path}}}.resolve();
    }
    if (trace.empty()) trace.frames.emplace_back();
    for (const cpptrace::stacktrace_frame& frame : trace) {
      if (frame.symbol.empty()) {
        out << "0x" << std::hex << offset << std::dec;
      } else {
        out << Without(cpptrace::prune_symbol(RustPath(frame.symbol)), "(anonymous namespace)::");
      }
      if (!object.empty()) out << " in " << object;
      if (frame.line.has_value()) {
        // Bazel records its own directory under this name.
        const std::filesystem::path file = Without(frame.filename, "/proc/self/cwd/");
        out << " at " << file.lexically_normal().string() << ":" << frame.line.value_or(0);
      }
      out << "\n";
    }
    out << "\n" << std::flush;
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): if this dies, the host shows the raw offsets.
int main(int argc, char** argv) {
  if (argc == 2) Symbolize(argv[1]);
}
