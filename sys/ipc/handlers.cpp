#include "sys/ipc/handlers.hpp"

namespace devbox::sys::ipc {

Handlers& Handlers::add(std::string_view name, bool is_call, Action action) {
  handlers_[name] = {is_call, std::move(action)};
  return *this;
}

bool Handlers::dispatch(Channel& channel, Envelope message) const {
  const auto found = handlers_.find(message.name());
  try {
    if (found == handlers_.end()) throw Malformed();
    found->second.action(channel, message);
    return true;
  } catch (const std::exception& error) {
    if (dynamic_cast<const Malformed*>(&error) == nullptr && found->second.is_call) {
      const auto* ours = dynamic_cast<const Error*>(&error);
      return channel.send(Failure{error.what(), ours != nullptr ? ours->remedy() : ""});
    }
  }
  channel.shut_down();
  return false;
}

void Handlers::serve(Channel& channel) const {
  while (auto message = channel.receive()) {
    if (!dispatch(channel, *std::move(message))) return;
  }
}

}  // namespace devbox::sys::ipc
