#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace devbox::audit {

/// A log's hash chain. Each line ends in `,"chain":"NUMBER:HASH"}`. NUMBER counts the lines from 1.
/// HASH is the first 32 hex digits of the SHA-256 of the HASH before it and the line up to its own.
class Chain {
 public:
  /// About what the chain adds to a line.
  static constexpr std::size_t usual_bytes = 50;

  /// The chain as `line` says that it stands. Nothing if the line does not end as it should.
  static std::optional<Chain> after(std::string_view line);

  /// Appends `object`, one JSON object with members, to `out` as the next line.
  void append(std::string& out, std::string_view object);
  /// Whether `line`, for which `after` gives `next`, has the hash that follows this one.
  bool leads_to(const Chain& next, std::string_view line) const;

  std::uint64_t lines() const { return lines_; }
  /// "NUMBER:HASH", which vouches for that line and all before it.
  std::string head() const;

 private:
  using Hash = std::array<char, 32>;

  Hash hash_of(std::string_view text) const;

  std::uint64_t lines_ = 0;
  Hash hash_{};
};

}  // namespace devbox::audit
