#include "sys/decoder.hpp"

#include <doctest/doctest.h>

#include <array>
#include <string>

#include "sys/error.hpp"
#include "sys/library.hpp"

using namespace devbox::sys;
using namespace std::literals;

namespace {

/// Decodes one byte at a time, into room for one byte.
std::optional<std::string> decode(std::string_view coding, std::string_view data) {
  const auto decoder = Decoder::make(*coding_named(coding));
  std::string text;
  for (std::size_t i = 0; i < data.size(); ++i) {
    std::string_view input = data.substr(i, 1);
    for (bool full = true; full || !input.empty();) {
      std::array<char, 1> output{};
      std::span<char> room = output;
      if (!decoder->step(input, room)) return std::nullopt;
      full = room.empty();
      if (full) text += output[0];
    }
  }
  if (!decoder->complete()) return std::nullopt;
  return text;
}

const std::string gzip =
    "\x1f\x8b\x08\0\0\0\0\0\0\x03\xcb\x48\xcd\xc9\xc9\x07\0\x86\xa6\x10\x36\x05\0\0\0"s;

}  // namespace

TEST_CASE("each coding decodes whole data, and neither cut data nor data with more after it") {
  const std::pair<const char*, std::string> samples[] = {
      {"gzip", gzip},
      {"deflate", "\x78\x9c\xcb\x48\xcd\xc9\xc9\x07\0\x06\x2c\x02\x15"s},
      {"deflate", "\xcb\x48\xcd\xc9\xc9\x07\0"s},
      {"deflate", "\0\x05\0\xfa\xffhello\x03\0"s},
      {"br", "\x0b\x02\x80hello\x03"s},
      {"zstd", "\x28\xb5\x2f\xfd\x20\x05\x29\0\0hello"s}};
  for (const auto& sample : samples) {
    const auto& [coding, data] = sample;
    CAPTURE(sample.first);
    CHECK(decode(coding, data) == "hello");
    CHECK_FALSE(decode(coding, data.substr(0, data.size() - 1)));
    CHECK_FALSE(decode(coding, data + "trailing text"));
  }
}

TEST_CASE("gzip may have several members") { CHECK(decode("gzip", gzip + gzip) == "hellohello"); }

TEST_CASE("only deflate may lack its header") {
  CHECK_FALSE(decode("gzip", "\xcb\x48\xcd\xc9\xc9\x07\0"s));
}

TEST_CASE("a missing library is an error") {
  CHECK_THROWS_AS(Library("libdevbox-absent.so", "it"), Error);
}
