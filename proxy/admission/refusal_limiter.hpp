#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <unordered_map>

#include "proxy/http/failure.hpp"

namespace devbox::proxy {

/// Bounds the requests that are admitted and refused later, as for a private address or a leak in a
/// body. Each is on record by then, so the log cannot count a flood of them in little room. Past an
/// allowance, which grows back, new requests are refused before anything leaves; those it can
/// count.
class RefusalLimiter {
 public:
  using Time = std::chrono::steady_clock::time_point;

  void note(const std::string& host, const Failure& refusal, Time present);
  /// The refusal for a new request to `host`, if its allowance or that of all hosts is used up.
  std::optional<Failure> check(const std::string& host, Time present) const;

 private:
  struct Allowance {
    Time whole_at;  ///< When it has grown back.
    Failure last;
  };

  std::unordered_map<std::string, Allowance> by_host_;
  Allowance overall_;
};

}  // namespace devbox::proxy
