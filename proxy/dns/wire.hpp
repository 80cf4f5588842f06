#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/policy/address.hpp"

/// As much of RFC 1035's format as a stub needs that knows only A records.
namespace devbox::proxy::dns {

enum Type : std::uint16_t { a = 1, ptr = 12, aaaa = 28, svcb = 64, https = 65 };
enum class Code : char { no_error = 0, no_such_name = 3 };

struct Query {
  /// Nothing unless `packet` is a standard query with one question, in class IN.
  static std::optional<Query> parse(std::string_view packet);

  std::string reply(Code code, const std::optional<config::Address>& address = {}) const;

  std::string name;  ///< Labels joined by dots; a dot inside a label is written `\.`.
  std::uint16_t type;
  std::string asked;  ///< The header and the question, as they came.
};

}  // namespace devbox::proxy::dns
