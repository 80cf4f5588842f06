#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace devbox::certs {

/// A JKS key store that trusts every certificate of the PEM `bundles`. Its password is Java's usual
/// `changeit`. Every Java since 8 reads this format, whichever one its own `cacerts` had.
std::string java_store(std::initializer_list<std::string_view> bundles);

}  // namespace devbox::certs
