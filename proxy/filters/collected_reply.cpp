#include "proxy/filters/collected_reply.hpp"

#include <fmt/core.h>

namespace devbox::proxy {

void CollectedReply::add(const Part& part) {
  if (failure || (part.kind == Part::head && part.message->is_interim())) return;
  if (part.kind == Part::head) {
    message.head = *part.message;
    auto chosen = credentials::scanner_for(message.head, inspection_);
    if (chosen.index() == 0) {
      decoder_ = std::get<0>(std::move(chosen));
    } else {
      failure = bad_response("its Content-Encoding is not one of gzip, deflate, br and zstd");
    }
  } else if (part.kind == Part::data) {
    decoder_->feed(part.bytes);
    take_decoded();
  } else if (part.kind == Part::end) {
    decoder_->finish();
    take_decoded();
    whole = !failure;
  }
}

void CollectedReply::take_decoded() {
  while (decoder_->busy() && !failure) {
    auto result = decoder_->take();
    if (auto* refused = std::get_if<Failure>(&result)) {
      failure = refused->status == 502 ? bad_response("its compressed data is damaged") : *refused;
      return;
    }
    const auto bytes = std::get<std::string_view>(result);
    if (message.body.size() + bytes.size() > limit_) {
      failure = bad_response(fmt::format("it is over {} bytes", limit_));
    } else if (memory_ && !memory_->resize(message.body.size() + bytes.size())) {
      failure = too_much_held();
    } else {
      message.body += bytes;
    }
  }
}

}  // namespace devbox::proxy
