#include "sys/ipc/codec.hpp"

#include <cerrno>

namespace devbox::sys::ipc {

// A number takes seven bits to a byte, the lowest first. The top bit says that more follow.
void Encoder::number(std::uint64_t value) {
  for (; value > 0x7f; value >>= 7) bytes.push_back(static_cast<char>(value | 0x80));
  bytes.push_back(static_cast<char>(value));
}

void Encoder::text(std::string_view value) {
  number(value.size());
  bytes.append(value);
}

void Encoder::descriptor(const Descriptor& value) {
  number(value ? 1 : 0);
  if (value) descriptors.push_back(value.get());
}

std::uint64_t Decoder::number(std::uint64_t highest) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(rest_.front());
    const std::uint64_t bits = byte & 0x7f;
    rest_.remove_prefix(1);
    value |= bits << shift;
    if (value >> shift != bits || value > highest) break;
    if (byte == bits) return value;
  }
  throw Malformed();
}

std::size_t Decoder::count() {
  const std::uint64_t value = number(UINT64_MAX);
  if (value > rest_.size()) throw Malformed();
  return value;
}

std::string_view Decoder::text() {
  const std::size_t size = count();
  const std::string_view value = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return value;
}

Descriptor Decoder::descriptor() {
  if (number(1) == 0) return {};
  if (taken_ < descriptors_.size()) return std::move(descriptors_[taken_++]);
  errno = EMFILE;
  throw_errno("cannot take a descriptor from another of devbox's processes");
}

void Decoder::finish() const {
  if (!rest_.empty() || taken_ < descriptors_.size()) throw Malformed();
}

}  // namespace devbox::sys::ipc
