#include "proxy/http/relay.hpp"

#include <utility>

#include "config/limits.hpp"
#include "proxy/io/buffer.hpp"

namespace devbox::proxy {
namespace {

constexpr std::size_t share = Buffer::batch / 2;
/// What a part counts for beside its data, so that tiny chunks too use up the share.
constexpr std::size_t part_cost = 64;

}  // namespace

void Relay::pass(const Part& part) {
  if (part.kind == Part::head) {
    if (!part.message->is_interim()) {
      status_ = part.message->status;
    } else if (heads_ >= config::limits::interim_replies) {
      failure_ = too_many_interim_replies();
      return;
    }
    ++heads_;
  }
  ended_ = part.kind == Part::end;
  bytes_ += part.bytes.size();
  unflushed_ += part.bytes.size() + part_cost;
  to_.send(part);
}

Relay::Progress Relay::advance() {
  if (output_ == Io::blocked) output_ = to_.flush();
  if (output_ != Io::ok) return stalled;
  while (!ended_ && !failure_ && unflushed_ < share) {
    const Part part = from_.receive();
    if (part.kind == Part::blocked) break;
    if (part.kind == Part::failed) {
      failure_ = *part.failure;
      to_.send(part);
    } else {
      pass(part);
    }
  }
  // A request that is known to be bad goes no further. A reply is passed on as far as it came.
  if (unflushed_ == 0 || (failure_ && status_ == 0)) return stalled;
  output_ = to_.flush();
  const bool used_share = std::exchange(unflushed_, 0) >= share;
  return used_share && output_ == Io::ok && !ended_ ? has_more : moved;
}

}  // namespace devbox::proxy
