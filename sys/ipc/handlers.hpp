#pragma once

#include <functional>
#include <map>

#include "sys/ipc/channel.hpp"

namespace devbox::sys::ipc {

/// What one end of a channel does with each type of message. It hangs up on a message that is
/// malformed or has no handler.
class Handlers {
 public:
  /// `handle` takes an `M`. For a call it returns the reply, or nothing if that is `Done`, and what
  /// it throws goes to the caller. For any other message, a throw hangs up.
  template <typename M, typename Handle>
  Handlers& on(Handle handle) {
    if constexpr (!Call<M>) {
      return defer<M>(std::move(handle));
    } else {
      return add(name_of<M>(), true, [handle = std::move(handle)](Channel& channel, Envelope& in) {
        if constexpr (std::same_as<typename M::Reply, Done>) {
          handle(in.open<M>());
          channel.reply<M>();
        } else {
          channel.reply<M>(handle(in.open<M>()));
        }
      });
    }
  }

  /// For a call that takes time: `handle` sees to it that `Channel::reply` is called, on any
  /// thread.
  template <typename M, typename Handle>
  Handlers& defer(Handle handle) {
    return add(name_of<M>(), Call<M>,
               [handle = std::move(handle)](Channel&, Envelope& in) { handle(in.open<M>()); });
  }

  /// Handles one message that came from `channel`. False if it hung up.
  bool dispatch(Channel& channel, Envelope message) const;
  /// Handles messages until the channel ends.
  void serve(Channel& channel) const;

 private:
  using Action = std::function<void(Channel&, Envelope&)>;
  struct Handler {
    bool is_call;
    Action action;
  };

  Handlers& add(std::string_view name, bool is_call, Action action);

  std::map<std::string_view, Handler> handlers_;
};

}  // namespace devbox::sys::ipc
