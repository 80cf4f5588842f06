#include "runtime/proxy/broker_client.hpp"

#include "runtime/proxy/protocol.hpp"

namespace devbox::runtime {
namespace {

using proxy::credentials::LoginStore;
using proxy::credentials::Tokens;

class DistantLogin final : public LoginStore {
 public:
  DistantLogin(Link& link, std::size_t index) : link_(link), index_(index) {}

  Tokens tokens() override {
    Received reply = link_.call(about(Request::tokens));
    return read_tokens(reply);
  }
  void check_writable() override { link_.call(about(Request::check_login)); }
  void save(const Tokens& tokens, bool adopted) override {
    FieldWriter out = about(Request::save_login);
    write(out, tokens);
    link_.call(out.number(adopted));
  }
  bool try_lock(Lock lock) override { return link_.call(about(Request::lock, lock)).number() != 0; }
  void renew(Lock lock) override { link_.send(about(Request::renew, lock)); }
  void unlock(Lock lock) override { link_.send(about(Request::unlock, lock)); }

 private:
  FieldWriter about(Request request) const { return message(request).number(index_); }
  FieldWriter about(Request request, Lock lock) const {
    return about(request).number(static_cast<std::uint64_t>(lock));
  }

  Link& link_;
  std::size_t index_;
};

}  // namespace

void BrokerClient::provide(proxy::Setup& setup, bool rules) {
  setup.look_up = [this](const std::string& name, std::function<void(proxy::Lookup)> done) {
    const auto ticket =
        ticket_for([done = std::move(done)](FieldReader& in) { done(read_lookup(in)); });
    requests_.send(message(Request::look_up).number(ticket).text(name));
  };
  if (!rules) return;
  setup.rule_on_unknown = [this](const config::Access& access, const audit::Process* process,
                                 std::function<void(proxy::Ruling)> done) {
    FieldWriter out = message(Request::ask);
    out.number(ticket_for([done = std::move(done)](FieldReader& in) { done(read_ruling(in)); }));
    out.number(static_cast<std::uint64_t>(access.protocol)).text(access.host.text());
    write(out.number(access.port).text(access.method).text(access.target), process);
    requests_.send(out);
  };
}

proxy::credentials::TrackedFiles BrokerClient::tracked_files() {
  return [this](const std::function<void(std::string_view)>& visit) {
    requests_.send(message(Request::tracked_files));
    // A file that is left unread would pass for the reply to the next call.
    std::exception_ptr failure;
    while (auto file = requests_.receive()) {
      if (!file->has_more()) break;
      try {
        if (!failure) visit(file->text());
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
  };
}

LoginStore& BrokerClient::next_login() {
  return *logins_.emplace_back(std::make_unique<DistantLogin>(requests_, logins_.size()));
}

std::uint64_t BrokerClient::ticket_for(Listener listener) {
  const std::lock_guard lock(mutex_);
  listeners_.emplace(++last_ticket_, std::move(listener));
  return last_ticket_;
}

void BrokerClient::hear(FieldReader& in) {
  const std::lock_guard lock(mutex_);
  if (const auto waiting = listeners_.extract(in.number())) waiting.mapped()(in);
}

}  // namespace devbox::runtime
