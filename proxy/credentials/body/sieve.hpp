#pragma once

#include "proxy/credentials/body/filter.hpp"

namespace devbox::proxy::credentials {

/// How many bytes at the end of `traffic` could begin any value: those after the last control
/// character or `}` that no value holds, up to a fixed limit. So lines and JSON objects are not
/// delayed, and the flow of a stream confirms no guess at a secret but that it has such a byte.
std::size_t held_back(std::string_view traffic, const Watchlist& watchlist);

/// The filter for bytes that are neither compressed nor framed. Their number never changes.
class Sieve final : public Filter {
 public:
  explicit Sieve(Inspection& inspection) : inspection_(inspection) {}

  void feed(std::string_view bytes) override;
  void finish() override;
  bool busy() const override { return busy_; }
  Result<std::string_view> take() override;

 private:
  void drop_passed();

  Inspection& inspection_;
  std::string buffer_;
  std::size_t passed_ = 0;
  bool busy_ = false;
  bool finished_ = false;
};

}  // namespace devbox::proxy::credentials
