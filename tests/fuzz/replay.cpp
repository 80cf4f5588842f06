// Stands in for libFuzzer under any compiler: `fuzz_NAME DIRECTORY` examines each file there, and
// each start of it.
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <vector>

#include "tests/fuzz/target.hpp"

int main(int count, char** arguments) {
  devbox::fuzz::require(count == 2 && !std::filesystem::is_empty(arguments[1]));
  for (const auto& entry : std::filesystem::directory_iterator(arguments[1])) {
    std::fprintf(stderr, "%s\n", entry.path().filename().c_str());
    std::ifstream file(entry.path(), std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    for (std::size_t size = 0; size <= bytes.size(); ++size) {
      // A block of the exact size lets a sanitizer see a read past the end.
      const std::vector<char> start(bytes.data(), bytes.data() + size);
      devbox::fuzz::examine({start.data(), size});
    }
  }
}
