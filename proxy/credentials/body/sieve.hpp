#pragma once

#include "proxy/credentials/body/filter.hpp"

namespace devbox::proxy::credentials {

/// How many bytes at the end of `traffic` could begin any value: its unfinished line, up to a fixed
/// limit. It takes no secret, so the flow of a stream cannot confirm a guess at one. Messages that
/// end with a line break are not delayed, nor are JSON objects unless a value could hold their `}`.
std::size_t held_back(std::string_view traffic, bool braces_in_values);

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
