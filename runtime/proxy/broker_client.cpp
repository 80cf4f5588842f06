#include "runtime/proxy/broker_client.hpp"

#include "runtime/proxy/protocol.hpp"

namespace devbox::runtime {
namespace {

using namespace to_broker;
using proxy::credentials::LoginStore;
using proxy::credentials::Tokens;

class RemoteLogin final : public LoginStore {
 public:
  RemoteLogin(sys::ipc::Channel& broker, std::size_t index) : broker_(broker), index_(index) {}

  Tokens tokens() override { return broker_.call(ReadTokens{index_}); }
  void check_writable() override { broker_.call(CheckWritable{index_}); }
  void save(const Tokens& tokens, bool adopted) override {
    broker_.call(SaveTokens{index_, tokens, adopted});
  }
  bool try_lock(Lock lock) override { return broker_.call(TryLock{index_, lock}); }
  void renew(Lock lock) override { broker_.send(RenewLock{index_, lock}); }
  void unlock(Lock lock) override { broker_.send(Unlock{index_, lock}); }

 private:
  sys::ipc::Channel& broker_;
  std::size_t index_;
};

}  // namespace

template <typename Value>
std::uint64_t BrokerClient::Pending<Value>::add(std::function<void(Value)> done) {
  const std::lock_guard lock(mutex_);
  waiting_.emplace(++last_ticket_, std::move(done));
  return last_ticket_;
}

template <typename Value>
void BrokerClient::Pending<Value>::take_answers(sys::ipc::Handlers& orders) {
  orders.on<to_proxy::Answer<Value>>([this](to_proxy::Answer<Value> answer) {
    const std::lock_guard lock(mutex_);
    if (const auto done = waiting_.extract(answer.ticket)) done.mapped()(std::move(answer.value));
  });
}

void BrokerClient::provide(proxy::Setup& setup, bool asks) {
  setup.look_up = [this](const std::string& name, std::function<void(proxy::Lookup)> done) {
    requests_.send(LookUp{lookups_.add(std::move(done)), name});
  };
  proxy::cache::Store& cache = setup.package_cache;
  cache.open = [this](const std::string& url, bool may_add,
                      std::function<void(proxy::cache::File)> done) {
    requests_.send(OpenCached{cached_.add(std::move(done)), url, may_add});
  };
  cache.keep = [this](const std::string& url, sys::Descriptor file) {
    requests_.send(KeepCached{url, std::move(file)});
  };
  cache.drop = [this](const std::string& url) { requests_.send(DropCached{url}); };
  if (!asks) return;
  setup.decide_unknown = [this](const config::Access& access, const audit::Process* process,
                                std::function<void(proxy::Decision)> done) {
    requests_.send(Ask{.ticket = decisions_.add(std::move(done)),
                       .access = OwnedAccess::of(access),
                       .process = process != nullptr ? std::optional(*process) : std::nullopt});
  };
}

proxy::credentials::TrackedFiles BrokerClient::tracked_files() {
  return [this](const std::function<void(std::string_view)>& visit) {
    requests_.send(SendTrackedFiles{});
    // A file that is left unread would pass for the reply to the next call.
    std::exception_ptr failure;
    while (auto message = requests_.receive()) {
      const auto content = message->open<TrackedFile>().content;
      if (!content) break;
      try {
        if (!failure) visit(*content);
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
  };
}

LoginStore& BrokerClient::next_login() {
  return *logins_.emplace_back(std::make_unique<RemoteLogin>(requests_, logins_.size()));
}

void BrokerClient::take_answers(sys::ipc::Handlers& orders) {
  lookups_.take_answers(orders);
  decisions_.take_answers(orders);
  cached_.take_answers(orders);
}

}  // namespace devbox::runtime
