#include "proxy/http/relay.hpp"

#include <utility>

#include "config/limits.hpp"
#include "proxy/io/buffer.hpp"

namespace devbox::proxy {
namespace {

constexpr std::size_t share = Buffer::batch / 2;
/// What a part counts for beside its data, so that tiny chunks too use up the share.
constexpr std::size_t part_cost = 64;

std::size_t size_of(const Fields& fields) {
  constexpr std::size_t framing = std::string_view(": \r\n").size();
  std::size_t size = 0;
  for (const Field field : fields) size += field.name.size() + field.value.size() + framing;
  return size;
}

}  // namespace

std::size_t head_size(const Part& part) {
  if (part.kind != Part::head) return part.trailers != nullptr ? size_of(*part.trailers) : 0;
  constexpr std::size_t framing = std::string_view("  HTTP/1.1\r\nHost: \r\n\r\n").size();
  const Head& head = *part.message;
  return head.method.size() + head.target.size() + (head.authority ? head.authority->size() : 0) +
         size_of(head.fields) + framing;
}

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
  if (head_bytes_ != nullptr) *head_bytes_ += head_size(part);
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
