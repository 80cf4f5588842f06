#pragma once

#include <span>
#include <vector>

#include "config/policy/sent_limit.hpp"
#include "proxy/http/route.hpp"

namespace devbox::proxy {

/// What is left of each of a run's limits on bytes sent.
class Budgets {
  struct Budget {
    const config::SentLimit& limit;
    std::uint64_t left;
  };

 public:
  /// The budgets that one destination draws on. Bytes are taken before they leave, so requests
  /// side by side cannot overdraw one.
  class Meter {
   public:
    bool empty() const { return budgets_.empty(); }
    /// The others are not for an empty meter.
    std::uint64_t left() const { return tightest().left; }
    /// Takes as many of `bytes` as are left, and returns their number.
    std::size_t take(std::size_t bytes);
    /// Returns bytes that were taken ahead, and never left.
    void give_back(std::uint64_t bytes);
    /// For a message of `size` bytes. Without one, for a stream that has taken all.
    Failure refusal(std::optional<std::uint64_t> size = std::nullopt) const;

   private:
    friend Budgets;

    const Budget& tightest() const;

    std::vector<Budget*> budgets_;
  };

  /// `limits` must outlive this.
  explicit Budgets(std::span<const config::SentLimit> limits);

  Meter meter_for(const Destination& destination);

 private:
  std::vector<Budget> budgets_;
};

}  // namespace devbox::proxy
