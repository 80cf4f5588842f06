#include "sys/base64.hpp"

#include <openssl/evp.h>

namespace devbox::sys {
namespace {

using Codec = int(unsigned char*, const unsigned char*, int);

std::optional<std::string> convert(Codec codec, std::string_view input) {
  std::string output(input.size() * 2 + 8, '\0');
  const int size =
      codec(reinterpret_cast<unsigned char*>(output.data()),
            reinterpret_cast<const unsigned char*>(input.data()), static_cast<int>(input.size()));
  if (size < 0) return std::nullopt;
  output.resize(static_cast<std::size_t>(size));
  return output;
}

}  // namespace

std::string to_base64(std::string_view bytes) { return *convert(EVP_EncodeBlock, bytes); }

std::optional<std::string> from_base64(std::string_view text) {
  auto bytes = convert(EVP_DecodeBlock, text);
  // OpenSSL decodes the padding to zero bytes.
  for (; bytes && !bytes->empty() && text.ends_with('='); text.remove_suffix(1)) bytes->pop_back();
  return bytes;
}

}  // namespace devbox::sys
