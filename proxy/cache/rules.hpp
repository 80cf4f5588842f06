#pragma once

#include <span>

#include "config/policy/packages.hpp"
#include "proxy/http/message.hpp"

/// What the package cache may serve and keep. These are pure functions.
namespace devbox::proxy::cache {

/// How it is known that a URL always gives the same bytes.
struct Immutable {
  /// The registry never lets a file change. Another's reply has to say so.
  bool by_registry = false;
  /// The SHA-256 that the URL names, if it does.
  std::string digest = {};
};

/// Whether it is a plain GET, with no range or condition.
bool asks_for_whole(const Head& request);

/// Nothing unless `request` asks for the whole of a package's file.
std::optional<Immutable> immutable_file(std::span<const config::Registry> registries,
                                        const config::Host& host, std::uint16_t port,
                                        const Head& request);

/// Whether each field is one that package managers send for everyone. Another may be a credential.
bool is_anonymous(const Fields& request);

/// The fields of a request whose reply is to be kept. With the sandbox's own, it could choose among
/// the origin's replies for every other project.
Fields neutral_fields();

bool may_keep(const Immutable& file, const Head& reply);

}  // namespace devbox::proxy::cache
