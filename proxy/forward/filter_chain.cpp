#include "proxy/forward/filter_chain.hpp"

#include <algorithm>

namespace devbox::proxy {

void FilterChain::on_head() {
  for (const HeadFilter start : request_.record.services().filters) {
    if (auto filter = start(request_)) filters_.push_back(std::move(filter));
    if (request_.record.failure()) return;
  }
}

bool FilterChain::precedes_policy() const {
  return std::ranges::any_of(filters_, &Filter::precedes_policy);
}

Task<> FilterChain::before_policy() {
  for (const auto& filter : filters_) {
    if (filter->precedes_policy() && !request_.record.failure()) co_await filter->before_policy();
  }
}

std::optional<std::size_t> FilterChain::body_limit() {
  std::optional<std::size_t> least;
  for (const auto& filter : filters_) {
    if (const auto limit = filter->body_limit()) least = std::min(*limit, least.value_or(*limit));
  }
  return least;
}

Task<> FilterChain::on_body(std::size_t limit) {
  body_ = std::make_unique<ReadAhead>(request_);
  const bool is_whole = co_await body_->read_whole(limit);
  if (!is_whole) co_return;
  request_.body = body_.get();
  for (const auto& filter : filters_) {
    if (!request_.record.failure()) co_await filter->on_body();
  }
}

Task<bool> FilterChain::before_send(const Permit& permit) {
  for (const auto& filter : filters_) {
    const Filter::Next next = co_await filter->before_send(permit);
    if (next == Filter::Next::answered || request_.record.failure()) co_return false;
  }
  co_return true;
}

Task<> FilterChain::after_reply() {
  // Nearest the origin first, as a reply travels.
  for (auto filter = filters_.rbegin(); filter != filters_.rend(); ++filter)
    co_await (*filter)->release_reply();
  for (const auto& filter : filters_) filter->after_reply();
}

Task<bool> FilterChain::answer(const Failure& failure) {
  for (const auto& filter : filters_) {
    const bool answered = co_await filter->answer(failure);
    if (answered) co_return true;
  }
  co_return false;
}

}  // namespace devbox::proxy
