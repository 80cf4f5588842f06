#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string_view>

#include "proxy/admission/setup.hpp"

/// How the proxy learns the process behind a flow, which it cannot see from its confinement. Each
/// query is one packet on a socket, and so is each answer, in the same order.
namespace devbox::proxy {

struct OwnerQuery {
  struct End {
    std::array<std::uint8_t, 16> address;
    std::uint16_t port;
    std::uint16_t is_v4;
  };

  static OwnerQuery about(const Flow& flow);

  End source;
  End destination;
  std::uint16_t is_tcp;
};

inline constexpr std::size_t owner_answer_bytes = 1024;
std::optional<audit::Process> read_owner_answer(std::string_view packet);

using FindOwner = std::function<std::optional<audit::Process>(const Flow&)>;

/// Answers until the socket ends or brings something that is no query.
void answer_owner_queries(int socket, const FindOwner& find);

}  // namespace devbox::proxy
