#include "proxy/credentials/scan/alphabet.hpp"

#include <array>

namespace devbox::proxy::credentials {
namespace {

using Bytes = std::bitset<256>;

Bytes bytes_of(std::string_view text) {
  Bytes bytes;
  for (const unsigned char byte : text) bytes.set(byte);
  return bytes;
}

Bytes range(unsigned first, unsigned last) {
  Bytes bytes;
  for (unsigned byte = first; byte <= last; ++byte) bytes.set(byte);
  return bytes;
}

}  // namespace

// What hex, base64 and escapes are written with.
Alphabet::Alphabet()
    : bytes_(range('0', '9') | range('A', 'Z') | range('a', 'z') | bytes_of("+/-_ %\\")) {}

void Alphabet::add(std::string_view value) {
  // Any other byte is a family by itself: a control character, `}`, and the 0xff that ends a flush
  // of zlib's. Messages end in those most often, and values hold them least.
  static const std::array families{bytes_of("\"]>"), bytes_of(".=~"),
                                   bytes_of("!#$&'()*,:;<?@[^`{|"), range(0x80, 0xfe)};
  const Bytes own = bytes_of(value);
  bytes_ |= own;
  for (const Bytes& family : families) {
    if ((own & family).any()) bytes_ |= family;
  }
}

}  // namespace devbox::proxy::credentials
