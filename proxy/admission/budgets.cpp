#include "proxy/admission/budgets.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/review/advice.hpp"

namespace devbox::proxy {

Budgets::Budgets(std::span<const config::SentLimit> limits) {
  for (const config::SentLimit& limit : limits) budgets_.push_back({limit, limit.bytes});
}

Budgets::Meter Budgets::meter_for(const Destination& destination) {
  Meter meter;
  for (Budget& budget : budgets_) {
    if (budget.limit.covers(destination.host, destination.port)) meter.budgets_.push_back(&budget);
  }
  return meter;
}

const Budgets::Budget& Budgets::Meter::tightest() const {
  return *std::ranges::min(budgets_, {}, &Budget::left);
}

std::size_t Budgets::Meter::take(std::size_t bytes) {
  const std::size_t taken = std::min<std::uint64_t>(bytes, left());
  for (Budget* budget : budgets_) budget->left -= taken;
  return taken;
}

void Budgets::Meter::give_back(std::uint64_t bytes) {
  for (Budget* budget : budgets_) budget->left += bytes;
}

Failure Budgets::Meter::refusal(std::optional<std::uint64_t> size) const {
  const config::SentLimit& limit = tightest().limit;
  const std::string budget =
      fmt::format("the {} bytes that limits.sent ({}) lets a run send to {}", limit.bytes,
                  limit.source, limit.name == "*" ? "all hosts" : limit.name);
  return {403, std::string(audit::reasons::over_budget),
          size && left() > 0
              ? fmt::format("it takes {} bytes, and {} are left of {}", *size, left(), budget)
              : fmt::format("nothing is left of {}", budget),
          "To send more, start a new run, or raise that limit", limit.name};
}

}  // namespace devbox::proxy
