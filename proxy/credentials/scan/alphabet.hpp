#pragma once

#include <bitset>
#include <string_view>

namespace devbox::proxy::credentials {

/// The bytes that can stand within some form of some value. The flow of a stream shows which these
/// are, so values add whole families of bytes, and letters and digits are always in.
class Alphabet {
 public:
  Alphabet();

  void add(std::string_view value);
  bool has(char byte) const { return bytes_[static_cast<unsigned char>(byte)]; }

 private:
  std::bitset<256> bytes_;
};

}  // namespace devbox::proxy::credentials
