#include "proxy/owners.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

namespace devbox::proxy {

Owners::Owners(Loop& loop, const decltype(Setup::find_owner)& find) : loop_(loop), find_(find) {}

Owners::~Owners() = default;

std::shared_ptr<Owner> Owners::look_up(const Flow& flow) {
  auto owner = std::make_shared<Owner>();
  try {
    if (find_ && !worker_) worker_ = std::make_unique<asio::thread_pool>(1);
  } catch (const boost::system::system_error&) {
    worker_.reset();  // The limit on processes is reached. The next lookup tries again.
  }
  if (!worker_) {
    owner->set(std::nullopt);
    return owner;
  }
  asio::post(*worker_, [this, flow, owner] {
    std::optional<audit::Process> process;
    try {
      process = find_(flow);
    } catch (const std::exception&) {
      process.reset();
    }
    loop_.mailbox()([owner, process = std::move(process)] { owner->set(process); });
  });
  return owner;
}

}  // namespace devbox::proxy
