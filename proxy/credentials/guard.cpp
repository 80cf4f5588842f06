#include "proxy/credentials/guard.hpp"

#include <utility>

#include "config/limits.hpp"
#include "proxy/credentials/whole_body.hpp"

namespace devbox::proxy::credentials {
namespace {

/// A small body can decode to a huge one, so other tasks get a turn after this many steps.
constexpr int steps_per_turn = 8;

/// Treats `first` and `fields` as one text, which costs one scan.
std::optional<Failure> inspect_head(std::string& first, Fields& fields, Inspection& inspection) {
  std::string text = first;
  for (const Field field : fields) ((text += '\0').append(field.name) += '\0').append(field.value);
  if (auto failure = inspection.treat(text)) return failure;
  if (inspection.found.empty()) return std::nullopt;

  std::size_t at = 0;
  const auto next = [&](std::size_t size) {
    return std::string_view(text).substr(std::exchange(at, at + size + 1), size);
  };
  first = next(first.size());
  Fields treated;
  for (const Field field : fields) {
    const std::string_view name = next(field.name.size());
    treated.add(name, next(field.value.size()));
  }
  fields = std::move(treated);
  return std::nullopt;
}

std::optional<Failure> choose_filter(Head& head, Inspection& inspection,
                                     std::unique_ptr<Filter>& filter) {
  if (!head.has_body && !head.websocket) return std::nullopt;
  auto chosen = filter_for(head, inspection);
  if (auto* failure = std::get_if<Failure>(&chosen)) return std::move(*failure);
  filter = std::get<0>(std::move(chosen));
  return std::nullopt;
}

}  // namespace

std::optional<Failure> Guard::Body::close(const Part& part) {
  if (filter) filter->finish();
  end = part;
  if (part.trailers == nullptr) return std::nullopt;
  trailers = *part.trailers;
  end->trailers = &trailers;
  std::string nothing;
  return inspect_head(nothing, trailers, inspection);
}

Guard::Guard(Vault& vault, Leg& client, Head& request, Wakeup& wakeup)
    : vault_(vault),
      client_(client),
      request_(request),
      wakeup_(wakeup),
      up_{{vault.watchlist(), Treatment::stop}},
      down_{{vault.watchlist(), Treatment::scrub}} {}

std::optional<Failure> Guard::screen(const Destination& destination) {
  // First, since it brings tokens that the host has refreshed onto the watchlist.
  const std::vector<Binding> bindings = vault_.bindings(destination);
  if (vault_.is_model_host(destination)) up_.inspection.treatment = Treatment::blank;
  if (auto failure = vault_.watchlist().check(request_.method)) return failure;
  if (auto failure = check_pins(request_, bindings)) return failure;
  return inspect_head(request_.target, request_.fields, up_.inspection);
}

Task<bool> Guard::prepare(Passage& passage) {
  passage_ = &passage;
  const std::vector<Binding> bindings = vault_.bindings(passage.destination());
  scrubs_ = !bindings.empty();
  if (scrubs_) {
    drop_cookies(request_, bindings);
    ask_for_readable_reply(request_);
    // The dialer gives an exchange with this protocol no connection but a verified one.
    // TRACE asks for the request to be sent back (RFC 9110, 9.3.8).
    if (passage.destination().protocol == config::Protocol::https && request_.method != "TRACE") {
      inject(request_, bindings);
    }
  }
  const bool watched = !vault_.watchlist().empty();
  if (watched || scrubs_) request_.fields.erase("Sec-WebSocket-Extensions");
  if (!watched) co_return true;

  const bool small = request_.length && *request_.length <= config::limits::previewed_bytes;
  if (up_.inspection.treatment == Treatment::blank && small && is_compressed(request_)) {
    preview_slot_ = vault_.watchlist().reserve_memory();
  }
  std::optional<Failure> failure;
  if (preview_slot_) {
    failure = co_await preview();
  } else {
    failure = choose_filter(request_, up_.inspection, up_.filter);
  }
  if (failure) passage.fail(*failure);
  co_return !failure;
}

// Agents compress their requests, and one with a value to blank has to leave decoded. A look ahead
// lets all others leave as they were written.
Task<std::optional<Failure>> Guard::preview() {
  auto body = co_await read_whole_body(client_, request_, *request_.length, wakeup_);
  if (auto* failure = std::get_if<Failure>(&body)) co_return std::move(*failure);
  previewed_ = std::get<std::string>(std::move(body));
  previewed_parts_ = previewed_.empty() ? 1 : 2;

  Head decoded = request_;
  std::unique_ptr<Filter> trial;
  if (auto failure = choose_filter(decoded, up_.inspection, trial); !trial) co_return failure;
  trial->feed(previewed_);
  trial->finish();
  std::uint64_t size = 0;
  for (int steps = 1; trial->busy(); ++steps) {
    auto bytes = trial->take();
    if (auto* failure = std::get_if<Failure>(&bytes)) co_return std::move(*failure);
    size += std::get<std::string_view>(bytes).size();
    if (steps % steps_per_turn != 0) continue;
    wakeup_.notify();
    const bool running = co_await wakeup_.until(never);
    if (!running) co_return client_closed();
  }
  if (up_.inspection.found.empty()) co_return std::nullopt;
  auto failure = choose_filter(request_, up_.inspection, up_.filter);
  request_.length = size;
  co_return failure;
}

void Guard::conclude() {
  // The origin's status never reached the client, which can still be told why.
  if (!replied_) passage_->status = 0;
  if (up_.inspection.found.empty()) return;
  passage_->note("secret_blanked", "the secret " + up_.inspection.found + " was blanked out");
}

Part Guard::refuse(Failure failure) {
  passage_->fail(std::move(failure));
  return {.kind = Part::failed, .failure = &*passage_->failure()};
}

Part Guard::next_from_client() {
  if (previewed_parts_ == 0) return client_.receive();
  if (--previewed_parts_ == 1) return {.kind = Part::data, .bytes = previewed_};
  previewed_ = std::string();
  preview_slot_.reset();
  return {.kind = Part::end};
}

Part Guard::receive() {
  for (int steps = 0; steps < steps_per_turn; ++steps) {
    if (up_.busy()) {
      auto result = up_.filter->take();
      if (auto* failure = std::get_if<Failure>(&result)) return refuse(std::move(*failure));
      const auto bytes = std::get<std::string_view>(result);
      if (!bytes.empty()) return {.kind = Part::data, .bytes = bytes};
    } else if (up_.end) {
      up_.filter.reset();
      return *std::exchange(up_.end, std::nullopt);
    } else if (const Part part = next_from_client(); part.kind == Part::end) {
      if (auto failure = up_.close(part)) return refuse(std::move(*failure));
    } else if (part.kind == Part::data && up_.filter) {
      up_.filter->feed(part.bytes);
    } else {
      return part;
    }
  }
  wakeup_.notify();
  return {};
}

std::optional<Failure> Guard::send_head(Head head) {
  if (auto failure = inspect_head(head.phrase, head.fields, down_.inspection)) return failure;
  if (auto failure = choose_filter(head, down_.inspection, down_.filter)) return failure;
  replied_ = !head.is_interim();
  client_.send({.kind = Part::head, .message = &head});
  return std::nullopt;
}

void Guard::send(const Part& part) {
  if (!scrubs_) {
    replied_ |= part.kind == Part::head && !part.message->is_interim();
    return client_.send(part);
  }
  if (reply_failed_) return;
  std::optional<Failure> failure;
  if (part.kind == Part::head) {
    failure = send_head(*part.message);
  } else if (part.kind == Part::end) {
    failure = down_.close(part);
  } else if (part.kind == Part::failed) {
    if (down_.busy()) pass_on_reply();
    client_.send(part);
  } else if (down_.filter) {
    down_.filter->feed(part.bytes);
  }
  if (failure) fail_reply(std::move(*failure));
}

void Guard::fail_reply(Failure failure) {
  reply_failed_ = true;
  passage_->fail(std::move(failure));
}

void Guard::pass_on_reply() {
  auto result = down_.filter->take();
  if (auto* failure = std::get_if<Failure>(&result)) return fail_reply(std::move(*failure));
  const auto bytes = std::get<std::string_view>(result);
  if (!bytes.empty()) client_.send({.kind = Part::data, .bytes = bytes});
}

Io Guard::flush() {
  for (int steps = 0; down_.busy() && !reply_failed_; ++steps) {
    if (steps > 0 || client_is_full_) {
      const Io room = client_.flush();
      client_is_full_ = room == Io::blocked;
      if (room != Io::ok) return room;
    }
    if (steps == steps_per_turn) {
      wakeup_.notify();
      return Io::blocked;
    }
    pass_on_reply();
  }
  if (reply_failed_) return Io::failed;
  if (down_.end) client_.send(*std::exchange(down_.end, std::nullopt));
  return client_.flush();
}

}  // namespace devbox::proxy::credentials
