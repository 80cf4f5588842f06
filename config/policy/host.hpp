#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/policy/address.hpp"

namespace devbox::config {

/// A host name or address in its one canonical spelling: lower case, A-labels, no trailing dot.
class Host {
 public:
  /// Nothing for text that resolvers or origins could read in more than one way, such as integer
  /// and short IPv4 forms. IPv6 comes with or without brackets.
  static std::optional<Host> parse(std::string_view text);
  explicit Host(const Address& address) : text_(address.text()), address_(address) {}

  /// IPv6 without brackets.
  const std::string& text() const { return text_; }
  /// As it stands in a URL or a rule: IPv6 in brackets.
  std::string url_text() const;
  /// Set if the host is an address and not a name.
  const std::optional<Address>& address() const { return address_; }
  bool operator==(const Host& other) const { return text_ == other.text_; }

 private:
  explicit Host(std::string name) : text_(std::move(name)) {}

  std::string text_;
  std::optional<Address> address_;
};

/// `HOST[:PORT]`, as in a Host field or a CONNECT target. No user information.
struct Authority {
  static std::optional<Authority> parse(std::string_view text);

  Host host;
  std::optional<std::uint16_t> port;
};

}  // namespace devbox::config
