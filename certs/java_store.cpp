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

/// What the checksum starts with: the password in UTF-16, and a phrase that the format fixes.
std::string salt() {
  std::string text;
  for (const char letter : std::string_view("changeit")) text += {'\0', letter};
  return text + "Mighty Aphrodite";
}

}  // namespace

std::string java_store(std::initializer_list<std::string_view> bundles) {
  std::string store = salt();
  const std::size_t start = store.size();
  store += big_endian(magic, 4) + big_endian(version, 4) + big_endian(0, 4);
  const std::size_t place_of_count = store.size() - 4;
  std::size_t count = 0;
  for (const std::string_view bundle : bundles) {
    store.reserve(store.size() + bundle.size());
    for (const std::string_view block : certificate_blocks(bundle)) {
      const std::string der = to_der(block);
      if (der.empty()) continue;
      const std::string alias = "devbox-" + std::to_string(count++);
      const std::string creation_time = big_endian(0, 8);
      store += big_endian(trusted_certificate, 4) + text_field(alias) + creation_time +
               text_field("X.509") + big_endian(der.size(), 4);
      store += der;
    }
  }
  store.replace(place_of_count, 4, big_endian(count, 4));
  store += sys::sha1(store);
  store.erase(0, start);
  return store;
}

}  // namespace devbox::certs
