#include "proxy/credentials/aws/echoes.hpp"

#include <fmt/core.h>

namespace devbox::proxy::credentials::aws {

void remove_echoes(std::string& body, std::string_view signature) {
  for (const char* name : {"CanonicalRequest", "CanonicalRequestBytes"}) {
    const std::string opener = fmt::format("<{}>", name);
    const std::size_t found = body.find(opener);
    if (found == std::string::npos) continue;
    // The last, since the request may hold an end tag of its own.
    const std::size_t start = found + opener.size();
    const std::size_t end = body.rfind(fmt::format("</{}>", name));
    body.erase(start, end == std::string::npos || end < start ? std::string::npos : end - start);
  }
  for (std::size_t at = body.find(signature); at != std::string::npos;
       at = body.find(signature, at))
    body.replace(at, signature.size(), signature.size(), 'X');
}

}  // namespace devbox::proxy::credentials::aws
