#include "proxy/filters/package_cache.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/limits.hpp"
#include "proxy/cache/entry.hpp"
#include "proxy/cache/rules.hpp"
#include "proxy/forward/exchange.hpp"

namespace devbox::proxy {
namespace {

using namespace cache;

constexpr std::chrono::seconds wait_for_store{2};

std::string own_url(const Request& request) {
  return fmt::format("https://{}{}", request.record.destination().authority(), request.head.target);
}

/// A hit is served without a look at the origin's address, which such a rule may name.
bool denies_public_address(const config::NetworkPolicy& policy) {
  return std::ranges::any_of(policy.settings().deny, [](const config::Rule& rule) {
    const auto& address = rule.host.address();
    return address && !config::special_kind(*address);
  });
}

class CachedDownload final : public Filter, HttpStream {
 public:
  /// `url` is what the file is kept under.
  CachedDownload(Request& request, Immutable file, std::string url)
      : request_(request),
        record_(request.record),
        store_(record_.services().setup.package_cache),
        file_(std::move(file)),
        url_(std::move(url)),
        target_(request.head.target) {}

  ~CachedDownload() override { stop_writing(); }

  Task<Next> before_send(const Permit& permit) override {
    if (denies_public_address(*record_.services().setup.policy)) co_return Next::forward;
    client_ = request_.downstream;
    // The earlier filters have put in the real credentials by now.
    Fields others = request_.head.fields;
    const std::string token = anyones_token();
    if (!token.empty()) others.erase("Authorization");
    const bool may_add = is_anonymous(others) && target_ == request_.head.target;
    File found = co_await open(may_add);
    // A registry's redirect must not put its own bytes in the place of another server's.
    if (found.is_hit && is_redirected_) co_return Next::forward;
    if (found.is_hit) co_return co_await answer_from(found.descriptor.get());
    if (found.descriptor) {
      draft_ = std::move(found.descriptor);
      room_ = found.room;
      permit_ = &permit;
      const Destination& to = record_.destination();
      request_.head.authority =
          to.port == 443 && !to.authority().starts_with('[') ? to.host.text() : to.authority();
      request_.head.fields = neutral_fields();
      if (!token.empty()) request_.head.fields.add("Authorization", token);
      request_.downstream = this;
    }
    co_return Next::forward;
  }

 private:
  /// The Authorization of a request for a layer, if anyone could have it.
  std::string anyones_token() const {
    const auto field = request_.head.fields.find("Authorization");
    const bool is_anyones =
        field && !file_.digest.empty() &&
        record_.services().public_layers.is_anyones(record_.destination(), *field);
    return std::string(is_anyones ? *field : "");
  }

  Task<File> open(bool may_add) {
    const auto opened = std::make_shared<Promise<std::shared_ptr<File>>>();
    store_.open(url_, may_add, [opened, mailbox = record_.services().loop.mailbox()](File file) {
      mailbox([opened, shared = std::make_shared<File>(std::move(file))] { opened->set(shared); });
    });
    const auto* file = co_await opened->get(request_.wakeup, after(wait_for_store));
    if (file == nullptr) co_return File();
    co_return std::move(**file);
  }

  Task<Next> answer_from(int file) {
    EntryReader entry(file);
    auto piece = entry.read();
    if (!piece) {
      store_.drop(url_);
      co_return Next::forward;
    }
    record_.traffic().status = entry.reply().status;
    record_.note("cached", "from the package cache");
    client_->receive();
    client_->send({.kind = Part::head, .message = &entry.reply()});
    for (; piece; piece = entry.read()) {
      record_.traffic().bytes_down += piece->size();
      client_->send({.kind = Part::data, .bytes = *piece});
      if (entry.at_end()) client_->send({.kind = Part::end});
      const bool sent = co_await wait_for_room();
      if (!sent || entry.at_end()) co_return Next::answered;
    }
    store_.drop(url_);
    record_.fail({502, "cache_damaged", "the package cache's copy was damaged, and is removed"});
    co_return Next::answered;
  }

  /// Also lets the other requests take their turn.
  Task<bool> wait_for_room() {
    const Deadline deadline = after(config::limits::silence_time);
    Wakeup& wakeup = request_.wakeup;
    Io state = client_->flush();
    if (state == Io::ok) wakeup.notify();
    for (bool first = true; state != Io::failed && (first || state == Io::blocked); first = false) {
      const bool in_time = co_await wakeup.until(deadline);
      if (!in_time) {
        record_.fail(silence(wakeup.loop().stopping()));
        co_return false;
      }
      if (state == Io::blocked) state = client_->flush();
    }
    if (state == Io::failed) record_.fail(client_closed());
    co_return state != Io::failed;
  }

  /// A hit is served without a look at the address, so only what anyone could fetch is kept.
  bool is_public() const {
    const auto& origin = permit_->address();
    return origin ? !origin->own && !config::special_kind(origin->address) : file_.by_registry;
  }

  Part receive() override { return client_->receive(); }
  Io flush() override { return client_->flush(); }

  void send(const Part& part) override {
    if (part.kind == Part::head) {
      // A second head is devbox's own, for a failure.
      stop_writing();
      const auto location = part.message->fields.find("Location");
      if (part.message->status / 100 == 3 && location && !file_.digest.empty() && is_public())
        record_.services().public_layers.add_redirect(*location, {url_, file_.digest});
      if (draft_ && may_keep(file_, *part.message) && part.message->length.value_or(0) <= room_ &&
          is_public())
        writer_.emplace(std::move(draft_), *part.message);
    } else if (writer_ && !write(part)) {
      stop_writing();
    }
    client_->send(part);
  }

  /// False if no more is to be written.
  bool write(const Part& part) {
    if (part.kind == Part::data && store_.unfinished_bytes + part.bytes.size() <= room_) {
      store_.unfinished_bytes += part.bytes.size();
      return writer_->add(part.bytes);
    }
    if (part.kind != Part::end || record_.failure()) return false;
    if (auto file = writer_->finish(file_.digest)) store_.keep(url_, std::move(file));
    return false;
  }

  void stop_writing() {
    if (writer_) store_.unfinished_bytes -= writer_->size();
    writer_.reset();
  }

  Request& request_;
  RequestRecord& record_;
  Store& store_;
  Immutable file_;
  std::string url_;
  std::string target_;  ///< As the client wrote it.
  const bool is_redirected_ = url_ != own_url(request_);
  HttpStream* client_ = nullptr;
  const Permit* permit_ = nullptr;
  sys::Descriptor draft_;
  std::uint64_t room_ = 0;
  std::optional<EntryWriter> writer_;
};

}  // namespace

std::unique_ptr<Filter> package_cache_filter(Request& request) {
  const Services& services = request.record.services();
  const Destination& to = request.record.destination();
  // A download takes one more descriptor.
  const bool has_room = services.connections + services.open_requests < services.capacity;
  if (to.protocol != config::Protocol::https || !request.lines.empty() || !has_room) return nullptr;
  const Head& head = request.head;
  if (auto layer = services.public_layers.redirected_to(to, head.target);
      layer && asks_for_whole(head)) {
    return std::make_unique<CachedDownload>(request, Immutable{.digest = std::move(layer->digest)},
                                            std::move(layer->url));
  }
  auto file = immutable_file(services.setup.packages.registries, to.host, to.port, head);
  if (!file) return nullptr;
  return std::make_unique<CachedDownload>(request, std::move(*file), own_url(request));
}

}  // namespace devbox::proxy
