#pragma once

#include <cstdint>
#include <string>

namespace devbox::certs {

/// The low `size` bytes of `value`, most significant first.
inline std::string big_endian(std::uint64_t value, std::size_t size) {
  std::string bytes(size, '\0');
  for (; size > 0; value >>= 8) bytes[--size] = static_cast<char>(value);
  return bytes;
}

}  // namespace devbox::certs
