#include "certs/pem.hpp"

#include <openssl/evp.h>

#include "certs/handle.hpp"

namespace devbox::certs {
namespace {

constexpr std::string_view opening = "-----BEGIN CERTIFICATE-----";
constexpr std::string_view closing = "-----END CERTIFICATE-----";

}  // namespace

std::vector<std::string_view> certificate_blocks(std::string_view text) {
  std::vector<std::string_view> blocks;
  for (std::size_t start = text.find(opening); start != text.npos; start = text.find(opening)) {
    text.remove_prefix(start);
    // A block that lost its end must not take in what follows, which may be a private key.
    const std::size_t end = text.find('-', opening.size());
    if (end == text.npos) break;
    if (text.substr(end).starts_with(closing)) {
      blocks.push_back(text.substr(0, end + closing.size()));
    }
    text.remove_prefix(end);
  }
  return blocks;
}

std::string to_der(std::string_view block) {
  block.remove_prefix(opening.size());
  block.remove_suffix(closing.size());
  const Handle<EVP_ENCODE_CTX, EVP_ENCODE_CTX_free> decoder(EVP_ENCODE_CTX_new());
  if (!decoder) return {};
  std::string der(block.size(), '\0');
  auto* out = reinterpret_cast<unsigned char*>(der.data());
  int size = 0;
  int last = 0;
  EVP_DecodeInit(decoder.get());
  if (EVP_DecodeUpdate(decoder.get(), out, &size,
                       reinterpret_cast<const unsigned char*>(block.data()),
                       static_cast<int>(block.size())) < 0 ||
      EVP_DecodeFinal(decoder.get(), out + size, &last) < 0) {
    return {};
  }
  der.resize(static_cast<std::size_t>(size) + static_cast<std::size_t>(last));
  return der;
}

}  // namespace devbox::certs
