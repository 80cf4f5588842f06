#pragma once

#include "proxy/forward/read_ahead.hpp"

namespace devbox::proxy {

/// Takes one request's filters through their stages.
class FilterChain {
 public:
  explicit FilterChain(Request& request) : request_(request) {}

  void on_head();
  /// Whether no filter has a part in the further stages.
  bool empty() const { return filters_.empty(); }

  bool precedes_policy() const;
  Task<> before_policy();
  /// The least limit that any filter names.
  std::optional<std::size_t> body_limit();
  Task<> on_body(std::size_t limit);
  /// Whether the request is to go to the origin.
  Task<bool> before_send(const Permit& permit);
  Task<> after_reply();
  /// Whether a filter has told the client of the record's failure.
  Task<bool> answer(const Failure& failure);

 private:
  Request& request_;
  std::unique_ptr<ReadAhead> body_;
  std::vector<std::unique_ptr<Filter>> filters_;
};

}  // namespace devbox::proxy
