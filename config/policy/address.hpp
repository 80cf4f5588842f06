#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace devbox::config {

/// An IPv4 or IPv6 address.
class Address {
 public:
  /// Dotted decimal with four parts, or IPv6 without brackets or zone.
  static std::optional<Address> parse(std::string_view text);
  /// From 4 or 16 bytes in network order.
  explicit Address(std::span<const std::uint8_t> bytes);

  bool is_v4() const { return size_ == 4; }
  std::span<const std::uint8_t> bytes() const { return {bytes_.data(), size_}; }
  std::string text() const;
  auto operator<=>(const Address&) const = default;

 private:
  std::array<std::uint8_t, 16> bytes_{};
  std::uint8_t size_;
};

/// A CIDR range. A bare address is a range of one.
class AddressRange {
 public:
  static std::optional<AddressRange> parse(std::string_view text);

  bool contains(const Address& address) const;
  std::string text() const;

 private:
  AddressRange(Address base, unsigned prefix) : base_(base), prefix_(prefix) {}

  Address base_;
  unsigned prefix_;
};

/// What makes `address` not public ("loopback", "link-local", ...), or nothing if it is public.
std::optional<std::string_view> special_kind(const Address& address);

}  // namespace devbox::config
