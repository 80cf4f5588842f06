#pragma once

#include <optional>

#include "netfw/flow.hpp"

namespace devbox::netfw {

/// The redirect gives a connection another source port if an earlier one, to any destination, had
/// the same. This is the port of the socket behind a TCP flow that the proxy accepted. `socket` is
/// a NETLINK_NETFILTER socket of the sandbox's network.
std::optional<std::uint16_t> original_source_port(int socket, const Flow& flow);

}  // namespace devbox::netfw
