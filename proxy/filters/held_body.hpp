#pragma once

#include "proxy/forward/filter.hpp"
#include "proxy/http/whole_body.hpp"
#include "proxy/io/memory_share.hpp"

namespace devbox::proxy {

/// A request's body as the earlier filters pass it on, for one that must have it all before the
/// head can leave.
class HeldBody {
 public:
  explicit HeldBody(Request& request)
      : request_(request), memory_(request.record.services().held_bytes) {}

  /// False if it has failed the record, as for a body that is over `limit`.
  Task<bool> read(std::size_t limit);
  std::string& text() { return text_; }
  /// Makes `text` the request's body.
  void pass_on();

 private:
  Request& request_;
  MemoryShare memory_;
  std::string text_;
  std::optional<BodyReplay> replay_;
};

}  // namespace devbox::proxy
