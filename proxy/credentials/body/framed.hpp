#pragma once

#include "proxy/credentials/body/scanner.hpp"

namespace devbox::proxy::credentials {

enum class Framing { websocket, grpc, amazon_events };

/// Searches the messages of a stream one by one, across their frames, and keeps the frames as they
/// are. Nothing is held back past the end of a message, since its sender may wait for an answer.
std::unique_ptr<BodyScanner> framed_scanner(Framing framing, Inspection& inspection);

}  // namespace devbox::proxy::credentials
