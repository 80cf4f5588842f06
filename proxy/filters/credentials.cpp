#include "proxy/filters/credentials.hpp"

#include <algorithm>
#include <utility>

#include "config/limits.hpp"
#include "proxy/credentials/aws/signature.hpp"
#include "proxy/credentials/body/scanner.hpp"
#include "proxy/credentials/vault/vault.hpp"
#include "proxy/forward/read_ahead.hpp"

namespace devbox::proxy {
namespace {

using namespace credentials;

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

std::optional<Failure> choose_scanner(Head& head, Inspection& inspection,
                                      std::unique_ptr<BodyScanner>& scanner) {
  if (!head.has_body && !head.websocket) return std::nullopt;
  auto chosen = scanner_for(head, inspection);
  if (auto* failure = std::get_if<Failure>(&chosen)) return std::move(*failure);
  scanner = std::get<0>(std::move(chosen));
  return std::nullopt;
}

/// One direction's body. Its end waits until the scanner has let all else pass.
struct Body {
  bool busy() const { return scanner && scanner->busy(); }
  std::optional<Failure> close(const Part& part);

  Inspection inspection;
  std::unique_ptr<BodyScanner> scanner = {};
  std::optional<Part> end = {};
  Fields trailers = {};
};

std::optional<Failure> Body::close(const Part& part) {
  if (scanner) scanner->finish();
  end = part;
  if (part.trailers == nullptr) return std::nullopt;
  trailers = *part.trailers;
  end->trailers = &trailers;
  std::string nothing;
  return inspect_head(nothing, trailers, inspection);
}

class Credentials final : public Filter, HttpStream {
 public:
  explicit Credentials(Request& request);

  std::optional<Failure> check_head();
  std::optional<std::size_t> body_limit() override;
  Task<> on_body() override;
  Task<Next> before_send(const Permit& permit) override;
  void after_reply() override;

 private:
  Part receive() override;
  void send(const Part& part) override;
  Io flush() override;

  Part refuse(Failure failure);
  std::optional<Failure> send_head(Head head);
  void pass_on_reply();
  void fail_reply(Failure failure);

  Request& request_;
  RequestRecord& record_;
  Head& head_;
  Wakeup& wakeup_;
  Vault& vault_;
  /// A secret that the user has bound to the host counts in place of a registry's login.
  const bool is_registry_ = vault_.registries().covers(record_.destination().host) &&
                            vault_.bindings(record_.destination()).empty();
  HttpStream* client_ = nullptr;
  Body up_;
  Body down_;
  /// Held while a compressed request body that was read ahead takes memory.
  std::shared_ptr<void> preview_slot_;
  std::uint64_t decoded_size_ = 0;
  bool scrubs_ = false;
  /// It is signed for S3, and no value travels that would do harm in an echo.
  bool reads_objects_ = false;
  bool replied_ = false;
  bool reply_failed_ = false;
  bool client_is_full_ = false;
  bool over_ = false;
};

Credentials::Credentials(Request& request)
    : request_(request),
      record_(request.record),
      head_(request.head),
      wakeup_(request.wakeup),
      vault_(*record_.services().setup.vault),
      up_{{vault_.watchlist(), Treatment::stop}},
      down_{{is_registry_ ? vault_.registries().watchlist() : vault_.watchlist(),
             Treatment::scrub}} {}

std::optional<Failure> Credentials::check_head() {
  // First, since it brings tokens that the host has refreshed onto the watchlist.
  const std::vector<Binding> bindings = vault_.bindings(record_.destination());
  if (vault_.is_model_host(record_.destination())) up_.inspection.treatment = Treatment::blank;
  if (auto failure = vault_.watchlist().check(head_.method)) return failure;
  if (vault_.registries().covers(record_.destination().host)) drop_registry_stand_in(head_);
  if (auto failure = check_pins(head_, bindings)) return failure;
  return inspect_head(head_.target, head_.fields, up_.inspection);
}

// Agents compress their requests, and one with a value to blank has to leave decoded. A look ahead
// lets all others leave as they were written.
std::optional<std::size_t> Credentials::body_limit() {
  const bool small = head_.length && *head_.length <= config::limits::previewed_bytes;
  const bool blanks = up_.inspection.treatment == Treatment::blank && !vault_.watchlist().empty();
  if (blanks && small && is_compressed(head_)) preview_slot_ = vault_.watchlist().reserve_memory();
  return preview_slot_ ? head_.length : std::nullopt;
}

Task<> Credentials::on_body() {
  if (!preview_slot_) co_return;
  Head decoded = head_;
  std::unique_ptr<BodyScanner> trial;
  if (auto failure = choose_scanner(decoded, up_.inspection, trial)) record_.fail(*failure);
  if (!trial) co_return;
  trial->feed(request_.body->text());
  trial->finish();
  for (int steps = 1; trial->busy(); ++steps) {
    auto bytes = trial->take();
    if (auto* failure = std::get_if<Failure>(&bytes)) co_return record_.fail(std::move(*failure));
    decoded_size_ += std::get<std::string_view>(bytes).size();
    if (steps % steps_per_turn != 0) continue;
    wakeup_.notify();
    const bool running = co_await wakeup_.until(never);
    if (!running) co_return record_.fail(client_closed());
  }
}

Task<Filter::Next> Credentials::before_send(const Permit& permit) {
  const std::vector<Binding> bindings = vault_.bindings(permit.destination());
  // An override could make the origin take a download for something else.
  scrubs_ = is_registry_ ? request_.lines.empty() &&
                               vault_.registries().authorize(permit.destination(), head_)
                         : !bindings.empty();
  if (scrubs_) {
    const auto signs = [](const Binding& binding) { return binding.key != nullptr; };
    if (!is_registry_ && std::ranges::all_of(bindings, signs)) {
      const auto claim = aws::Claim::parse(head_.fields.find("Authorization").value_or(""));
      reads_objects_ = claim && claim->service == "s3";
    }
    drop_cookies(head_, bindings);
    ask_for_readable_reply(head_);
    if (may_carry_secrets(permit.destination().protocol, head_)) inject(head_, bindings);
  }
  const bool watched = !vault_.watchlist().empty();
  if (watched || scrubs_) head_.fields.erase("Sec-WebSocket-Extensions");

  const bool known_clean = preview_slot_ && up_.inspection.found.empty();
  if (watched && !known_clean) {
    if (auto failure = choose_scanner(head_, up_.inspection, up_.scanner)) record_.fail(*failure);
    if (preview_slot_) head_.length = decoded_size_;
  }
  if (!record_.failure())
    client_ = std::exchange(request_.downstream, static_cast<HttpStream*>(this));
  co_return Next::forward;
}

void Credentials::after_reply() {
  over_ = true;
  // The origin's status never reached the client, which can still be told why.
  if (!replied_) record_.traffic().status = 0;
  if (up_.inspection.found.empty()) return;
  record_.note("secret_blanked", "the secret " + up_.inspection.found + " was blanked out");
}

Part Credentials::refuse(Failure failure) {
  record_.fail(std::move(failure));
  return {.kind = Part::failed, .failure = &*record_.failure()};
}

Part Credentials::receive() {
  if (over_) return client_->receive();
  for (int steps = 0; steps < steps_per_turn; ++steps) {
    if (up_.busy()) {
      auto result = up_.scanner->take();
      if (auto* failure = std::get_if<Failure>(&result)) return refuse(std::move(*failure));
      const auto bytes = std::get<std::string_view>(result);
      if (!bytes.empty()) return {.kind = Part::data, .bytes = bytes};
    } else if (up_.end) {
      up_.scanner.reset();
      preview_slot_.reset();
      return *std::exchange(up_.end, std::nullopt);
    } else if (const Part part = client_->receive(); part.kind == Part::end) {
      if (auto failure = up_.close(part)) return refuse(std::move(*failure));
    } else if (part.kind == Part::data && up_.scanner) {
      up_.scanner->feed(part.bytes);
    } else {
      return part;
    }
  }
  wakeup_.notify();
  return {};
}

std::optional<Failure> Credentials::send_head(Head head) {
  // A session would do all that the login can.
  if (is_registry_) head.fields.erase("Set-Cookie");
  if (auto failure = inspect_head(head.phrase, head.fields, down_.inspection)) return failure;
  if (!is_registry_ && may_open_session(head))
    drop_sessions(head, vault_.bindings(record_.destination()));
  // An object's coding is part of what is stored, and its checksum covers the coded bytes.
  const bool is_coded_object =
      reads_objects_ && head.status / 100 == 2 && head.fields.find("Content-Encoding");
  if (!is_coded_object) {
    if (auto failure = choose_scanner(head, down_.inspection, down_.scanner)) return failure;
  }
  replied_ = !head.is_interim();
  client_->send({.kind = Part::head, .message = &head});
  return std::nullopt;
}

void Credentials::send(const Part& part) {
  if (!scrubs_ || over_) {
    replied_ |= part.kind == Part::head && !part.message->is_interim();
    return client_->send(part);
  }
  if (reply_failed_) return;
  std::optional<Failure> failure;
  if (part.kind == Part::head) {
    failure = send_head(*part.message);
  } else if (part.kind == Part::end) {
    failure = down_.close(part);
  } else if (part.kind == Part::failed) {
    if (down_.busy()) pass_on_reply();
    client_->send(part);
  } else if (down_.scanner) {
    down_.scanner->feed(part.bytes);
  } else {
    client_->send(part);
  }
  if (failure) fail_reply(std::move(*failure));
}

void Credentials::fail_reply(Failure failure) {
  reply_failed_ = true;
  record_.fail(std::move(failure));
}

void Credentials::pass_on_reply() {
  auto result = down_.scanner->take();
  if (auto* failure = std::get_if<Failure>(&result)) return fail_reply(std::move(*failure));
  const auto bytes = std::get<std::string_view>(result);
  if (!bytes.empty()) client_->send({.kind = Part::data, .bytes = bytes});
}

Io Credentials::flush() {
  if (over_) return client_->flush();
  for (int steps = 0; down_.busy() && !reply_failed_; ++steps) {
    if (steps > 0 || client_is_full_) {
      const Io room = client_->flush();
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
  if (down_.end) client_->send(*std::exchange(down_.end, std::nullopt));
  return client_->flush();
}

}  // namespace

std::unique_ptr<Filter> credentials_filter(Request& request) {
  if (request.record.client().internal) return nullptr;
  auto filter = std::make_unique<Credentials>(request);
  if (auto failure = filter->check_head()) request.record.fail(std::move(*failure));
  return filter;
}

}  // namespace devbox::proxy
