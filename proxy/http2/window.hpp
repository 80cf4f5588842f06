#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace devbox::proxy::http2 {

/// How much a stream's peer may send ahead. A long round trip needs a wide window, but each stream
/// may stall with its window full. So all growth comes out of one budget.
class Window {
 public:
  static constexpr std::uint32_t first = 128 << 10;

  Window() = default;
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() { budget += growth_; }

  std::size_t size() const { return first + growth_; }

  /// What a stream gets before it is known to need anything. Half stays for those that do.
  static std::size_t advance() { return (budget - std::min(budget, total / 2)) / 2; }

  /// Whether it has grown. It leaves the other streams as much as it has taken.
  bool widen(std::uint64_t wanted) {
    if (wanted <= size()) return false;
    const std::size_t growth = std::min<std::uint64_t>(wanted - first, (budget + growth_) / 2);
    if (growth <= growth_) return false;
    budget -= growth - growth_;
    growth_ = growth;
    return true;
  }

 private:
  static constexpr std::size_t total = 64 << 20;
  static inline thread_local std::size_t budget = total;
  std::size_t growth_ = 0;
};

}  // namespace devbox::proxy::http2
