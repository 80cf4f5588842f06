#pragma once

#include <string>
#include <string_view>

namespace devbox::certs {

/// A JKS key store that trusts every certificate of `pem`. Its password is Java's usual `changeit`.
/// Every Java since 8 reads this format, whichever one its own `cacerts` had.
std::string java_store(std::string_view pem);

}  // namespace devbox::certs
