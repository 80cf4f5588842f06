#include "config/policy/address.hpp"

#include <arpa/inet.h>
#include <fmt/compile.h>

#include <algorithm>
#include <cassert>
#include <vector>

#include "sys/text.hpp"

namespace devbox::config {
namespace {

struct Special {
  Special(std::string_view text, std::string_view name)
      : range(*AddressRange::parse(text)), kind(name) {}

  AddressRange range;
  std::string_view kind;
};

/// From IANA's special-purpose registries (RFC 6890). The first match names the kind. The
/// documentation ranges are left out, so that tests have addresses that count as public.
const std::vector<Special>& special_ranges() {
  static const std::vector<Special> ranges = {
      {"0.0.0.0/8", "unspecified"},
      {"10.0.0.0/8", "private"},
      {"100.64.0.0/10", "carrier-grade NAT"},
      {"127.0.0.0/8", "loopback"},
      {"168.63.129.16", "cloud platform"},  // Azure's host agent, on an otherwise public address.
      {"169.254.0.0/16", "link-local"},
      {"172.16.0.0/12", "private"},
      {"192.0.0.0/24", "reserved"},
      {"192.88.99.0/24", "reserved"},
      {"192.168.0.0/16", "private"},
      {"198.18.0.0/15", "reserved"},
      {"224.0.0.0/4", "multicast"},
      {"240.0.0.0/4", "reserved"},
      {"::", "unspecified"},
      {"::1", "loopback"},
      {"::/96", "IPv4-in-IPv6"},
      {"::ffff:0:0/96", "IPv4-in-IPv6"},
      {"::ffff:0:0:0/96", "IPv4-in-IPv6"},
      {"64:ff9b::/96", "IPv4-in-IPv6"},
      {"64:ff9b:1::/48", "IPv4-in-IPv6"},
      {"2001::/32", "IPv4-in-IPv6"},
      {"2001::/23", "reserved"},
      {"2002::/16", "IPv4-in-IPv6"},
      {"fc00::/7", "private"},
      {"fe80::/10", "link-local"},
      {"ff00::/8", "multicast"},
      // Everything outside 2000::/3, the only block given to global unicast.
      {"::/3", "reserved"},
      {"4000::/2", "reserved"},
      {"8000::/1", "reserved"},
  };
  return ranges;
}

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != text.npos) return std::nullopt;
  text.copy(terminated.data(), text.size());
  const bool v4 = text.find(':') == text.npos;
  std::array<std::uint8_t, 16> bytes{};
  if (::inet_pton(v4 ? AF_INET : AF_INET6, terminated.data(), bytes.data()) != 1) {
    return std::nullopt;
  }
  return Address(std::span(bytes).first(v4 ? 4 : 16));
}

Address::Address(std::span<const std::uint8_t> bytes)
    : size_(static_cast<std::uint8_t>(bytes.size())) {
  assert(bytes.size() == 4 || bytes.size() == 16);
  std::copy(bytes.begin(), bytes.end(), bytes_.begin());
}

std::string Address::text() const {
  // Each log record has an address, and inet_ntop goes through sprintf.
  if (is_v4())
    return fmt::format(FMT_COMPILE("{}.{}.{}.{}"), bytes_[0], bytes_[1], bytes_[2], bytes_[3]);
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(AF_INET6, bytes_.data(), text.data(), text.size());
  return text.data();
}

std::optional<AddressRange> AddressRange::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto base = Address::parse(text.substr(0, slash));
  if (!base) return std::nullopt;
  const unsigned long long bits = base->bytes().size() * 8;
  const auto prefix = slash == text.npos ? bits : sys::parse_number(text.substr(slash + 1));
  if (!prefix || *prefix > bits) return std::nullopt;
  return AddressRange(*base, static_cast<unsigned>(*prefix));
}

bool AddressRange::contains(const Address& address) const {
  if (address.is_v4() != base_.is_v4()) return false;
  const auto ours = base_.bytes();
  const auto theirs = address.bytes();
  const unsigned whole = prefix_ / 8;
  const unsigned rest = prefix_ % 8;
  return std::equal(ours.begin(), ours.begin() + whole, theirs.begin()) &&
         (rest == 0 || (ours[whole] ^ theirs[whole]) >> (8 - rest) == 0);
}

std::string AddressRange::text() const { return fmt::format("{}/{}", base_.text(), prefix_); }

std::optional<std::string_view> special_kind(const Address& address) {
  for (const Special& special : special_ranges()) {
    if (special.range.contains(address)) return special.kind;
  }
  return std::nullopt;
}

}  // namespace devbox::config
