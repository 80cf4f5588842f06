#pragma once

#include "proxy/credentials/body/scanner.hpp"

namespace devbox::proxy::credentials {

/// How many bytes at the end of `traffic` could begin any value: those after the last byte that is
/// not in `alphabet`, up to a fixed limit. To hold only what does begin a value would let the
/// sandbox guess one byte by byte, and to let go after a pause would let a slow sender's out.
std::size_t held_back(std::string_view traffic, const Alphabet& alphabet);

/// The scanner for bytes that are neither compressed nor framed. Their number never changes.
class PlainScanner final : public BodyScanner {
 public:
  explicit PlainScanner(Inspection& inspection) : inspection_(inspection) {}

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
