#include "config/policy/socket_address.hpp"

#include <cstring>

namespace devbox::config {

SocketAddress::SocketAddress(const Address& address, std::uint16_t port) {
  if (address.is_v4()) {
    storage_.v4 = {AF_INET, htons(port)};
    std::memcpy(&storage_.v4.sin_addr, address.bytes().data(), sizeof(in_addr));
  } else {
    storage_.v6 = {AF_INET6, htons(port)};
    std::memcpy(&storage_.v6.sin6_addr, address.bytes().data(), sizeof(in6_addr));
  }
}

std::optional<SocketAddress> SocketAddress::from(const sockaddr* address) {
  if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) {
    return std::nullopt;
  }
  SocketAddress result;
  std::memcpy(&result.storage_, address,
              address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
  return result;
}

SocketAddress SocketAddress::of(int socket, decltype(::getsockname) end) {
  SocketAddress address;
  socklen_t size = address.size();
  end(socket, address.get(), &size);
  return address;
}

Address SocketAddress::address() const {
  if (family() != AF_INET) return Address(storage_.v6.sin6_addr.s6_addr);
  return Address({reinterpret_cast<const std::uint8_t*>(&storage_.v4.sin_addr), 4});
}

}  // namespace devbox::config
