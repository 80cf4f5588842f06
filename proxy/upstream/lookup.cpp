#include "proxy/upstream/lookup.hpp"

#include <ifaddrs.h>
#include <netdb.h>

#include <algorithm>
#include <memory>

#include "proxy/io/socket.hpp"

namespace devbox::proxy {
namespace {

std::optional<std::vector<config::Address>> own_addresses() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) return std::nullopt;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, ::freeifaddrs);
  std::vector<config::Address> addresses;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (const auto found = SocketAddress::from(entry->ifa_addr))
      addresses.push_back(found->address());
  }
  return addresses;
}

// RFC 8305, 4.
void alternate_families(std::vector<ResolvedAddress>& addresses) {
  for (auto at = addresses.begin(); at != addresses.end(); ++at) {
    const auto other = std::find_if(at + 1, addresses.end(), [&](const ResolvedAddress& later) {
      return later.address.is_v4() != at->address.is_v4();
    });
    if (other == addresses.end()) return;
    std::rotate(at + 1, other, other + 1);
  }
}

}  // namespace

Lookup look_up(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int error = ::getaddrinfo(name.c_str(), nullptr, &hints, &list)) {
    return {.error = ::gai_strerror(error)};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, ::freeaddrinfo);
  const auto own = own_addresses();
  if (!own) return {.error = "this machine's own addresses cannot be listed"};
  Lookup lookup;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    if (const auto found = SocketAddress::from(entry->ai_addr)) {
      lookup.addresses.push_back(
          {found->address(), std::ranges::count(*own, found->address()) > 0});
    }
  }
  alternate_families(lookup.addresses);
  return lookup;
}

}  // namespace devbox::proxy
