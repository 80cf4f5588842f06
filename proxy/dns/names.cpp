#include "proxy/dns/names.hpp"

#include "config/limits.hpp"
#include "config/policy/capture.hpp"

namespace devbox::proxy {
namespace {

static_assert(config::capture::synthetic_range == "198.18.0.0/16");
constexpr std::uint8_t first_byte = 198;
constexpr std::uint8_t second_byte = 18;

}  // namespace

config::Address Names::address_for(const config::Host& name) {
  const auto [entry, is_new] =
      slots_.try_emplace(name.text(), issued_ % config::limits::synthetic_names);
  const std::size_t slot = entry->second;
  if (is_new) {
    ++issued_;
    if (slot == names_.size()) {
      names_.push_back(name);
    } else {
      slots_.erase(names_[slot].text());
      names_[slot] = name;
    }
  }
  const std::size_t number = slot + 1;
  return config::Address(std::array{first_byte, second_byte, static_cast<std::uint8_t>(number >> 8),
                                    static_cast<std::uint8_t>(number)});
}

config::Host Names::host_at(const config::Address& address) const {
  const auto bytes = address.bytes();
  if (address.is_v4() && bytes[0] == first_byte && bytes[1] == second_byte) {
    const std::size_t number = bytes[2] * 256U + bytes[3];
    if (number >= 1 && number <= names_.size()) return names_[number - 1];
  }
  return config::Host(address);
}

}  // namespace devbox::proxy
