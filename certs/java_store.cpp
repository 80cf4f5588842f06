#include "certs/java_store.hpp"

#include "certs/big_endian.hpp"
#include "certs/pem.hpp"
#include "sys/digest.hpp"

namespace devbox::certs {
namespace {

constexpr std::uint32_t magic = 0xFEEDFEED;
constexpr std::uint32_t version = 2;
constexpr std::uint32_t trusted_certificate = 2;

std::string text_field(const std::string& text) { return big_endian(text.size(), 2) + text; }

/// The checksum starts with the password in UTF-16 and a phrase that the format fixes.
std::string checksum(const std::string& store) {
  std::string salt;
  for (const char letter : std::string_view("changeit")) salt += {'\0', letter};
  return sys::sha1(salt + "Mighty Aphrodite" + store);
}

}  // namespace

std::string java_store(std::string_view pem) {
  std::string entries;
  std::size_t count = 0;
  for (const std::string_view block : certificate_blocks(pem)) {
    const std::string der = to_der(block);
    if (der.empty()) continue;
    const std::string alias = "devbox-" + std::to_string(count++);
    const std::string creation_time = big_endian(0, 8);
    entries += big_endian(trusted_certificate, 4) + text_field(alias) + creation_time +
               text_field("X.509") + big_endian(der.size(), 4);
    entries += der;
  }
  std::string store =
      big_endian(magic, 4) + big_endian(version, 4) + big_endian(count, 4) + entries;
  store += checksum(store);
  return store;
}

}  // namespace devbox::certs
