#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace devbox::proxy::credentials {

/// How many leading bytes of `value` only say what kind of credential it is: a vendor's prefix such
/// as `ghp_`, or a JWT's header and claims. Clients read these, so a stand-in keeps them.
std::size_t public_prefix(std::string_view value);

/// Makes stand-ins from a random seed that the sandbox never sees. The same seed gives the same
/// ones, since runs of a project share a home, and clients remember which key was approved.
class StandIns {
 public:
  explicit StandIns(std::string seed) : seed_(std::move(seed)) {}

  /// Has the length, the public prefix and the alphabet of `value`, and tells nothing else of it.
  std::string for_value(std::string_view value) const;

  /// The same for a token that gets replaced over time. Each of a login's holds `mark(login)`, and
  /// is made longer than `token` if it has to be.
  std::string for_token(std::string_view login, std::string_view token) const;
  std::string mark(std::string_view login) const;

 private:
  std::string draw(std::string_view subject, std::string_view alphabet, std::size_t size) const;

  std::string seed_;
};

}  // namespace devbox::proxy::credentials
