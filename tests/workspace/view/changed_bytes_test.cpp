#include "workspace/view/changed_bytes.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <unistd.h>

#include <random>

#include "sys/file.hpp"
#include "tests/scratch.hpp"

using namespace devbox;
using workspace::view::write_changed_bytes;

namespace {

std::string content_of(const sys::Descriptor& file) {
  std::string content(static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END)), '\0');
  REQUIRE(::pread(file.get(), content.data(), content.size(), 0) == std::ssize(content));
  return content;
}

}  // namespace

TEST_CASE("only the bytes that changed are written") {
  const tests::Scratch scratch;
  std::mt19937 chance(1);
  for (int round = 0; round < 200; ++round) {
    const std::size_t size = chance() % 9000;
    const std::size_t offset = chance() % 2 == 0 ? 0 : 65536;
    std::string expected(offset + size, 'h');
    const sys::Descriptor file(::open(scratch.write("file", expected).c_str(), O_RDWR));
    std::string before(size, '\0');
    for (char& byte : before) byte = static_cast<char>(chance());
    std::string data = before;
    const unsigned rarity = 1U << chance() % 12;
    for (std::size_t at = 0; at < size; ++at) {
      if (chance() % rarity != 0) continue;
      expected[offset + at] = data[at] = static_cast<char>(before[at] ^ (1 << chance() % 8));
    }
    REQUIRE(write_changed_bytes(file.get(), offset, data, before));
    REQUIRE((content_of(file) == expected));
  }
}

TEST_CASE("changes to a file that has become shorter are written too") {
  const tests::Scratch scratch;
  const sys::Descriptor file(::open(scratch.write("file", "").c_str(), O_RDWR));
  const std::string data(200000, 'x');
  for (int round = 0; round < 2; ++round) {
    REQUIRE(::ftruncate(file.get(), 100) == 0);
    CHECK(write_changed_bytes(file.get(), 0, data, std::string(data.size(), '\0')));
    CHECK((content_of(file) == data));
  }
}
