#pragma once

#include "proxy/http/message.hpp"
#include "proxy/operations/findings.hpp"

namespace devbox::proxy::operations {

/// Names a call `tool:NAME`, and each other JSON-RPC message `mcp:METHOD`.
void read_mcp(const Head& head, std::string_view body, Findings& found);

/// Whether the client takes its answers from the reply to this request. In the transport of 2024 it
/// waits for them on another.
bool accepts_events(const Head& head);

}  // namespace devbox::proxy::operations
