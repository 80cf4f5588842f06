#pragma once

#include <libmnl/libmnl.h>

#include <array>
#include <cstdint>
#include <functional>

namespace devbox::netfw {

using NetlinkVisitor = std::function<void(const nlmsghdr&)>;

/// One netlink request, on a socket that may come from another namespace.
class NetlinkRequest {
 public:
  /// `header` is the fixed part that the message type starts with.
  template <typename Header>
  NetlinkRequest(std::uint16_t type, std::uint16_t flags, const Header& header)
      : message_(::mnl_nlmsg_put_header(buffer_.data())) {
    message_->nlmsg_type = type;
    message_->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
    *static_cast<Header*>(::mnl_nlmsg_put_extra_header(message_, sizeof header)) = header;
  }
  NetlinkRequest(const NetlinkRequest&) = delete;

  template <typename Value>
  NetlinkRequest& with(std::uint16_t attribute, const Value& value) {
    ::mnl_attr_put(message_, attribute, sizeof value, &value);
    return *this;
  }

  /// Puts what `fill` adds inside one attribute.
  void nest(std::uint16_t attribute, const std::function<void()>& fill) {
    nlattr* start = ::mnl_attr_nest_start(message_, attribute);
    fill();
    ::mnl_attr_nest_end(message_, start);
  }

  /// Sends it and shows each reply to `visit`. False, with errno set, if the kernel refuses.
  bool send(int socket, const NetlinkVisitor& visit = {}) const;

 private:
  alignas(nlmsghdr) std::array<char, 256> buffer_{};
  nlmsghdr* message_;
};

/// Reads one datagram and shows its messages to `visit`. Returns one of libmnl's `MNL_CB_*`.
int receive_netlink(int socket, const NetlinkVisitor& visit);

}  // namespace devbox::netfw
