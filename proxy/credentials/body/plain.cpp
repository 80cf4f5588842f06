#include "proxy/credentials/body/plain.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "config/limits.hpp"

namespace devbox::proxy::credentials {
namespace {

/// Whether `line` ends as one of a block of base64 or hex does, with or without its line break.
bool is_wrapped(std::string_view line) {
  constexpr std::size_t narrowest = 60;
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line.size() >= narrowest && std::all_of(line.end() - narrowest, line.end(), [](char c) {
           return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                  std::string_view("+/-_").find(c) != std::string_view::npos;
         });
}

}  // namespace

std::size_t held_back(std::string_view traffic, const Alphabet& alphabet) {
  std::size_t held = 0;
  for (; held < config::limits::held_back_bytes && !traffic.empty(); ++held) {
    if (!alphabet.has(traffic.back()) && !is_wrapped(traffic)) break;
    traffic.remove_suffix(1);
  }
  return held;
}

void PlainScanner::drop_passed() { buffer_.erase(0, std::exchange(passed_, 0)); }

void PlainScanner::feed(std::string_view bytes) {
  drop_passed();
  buffer_ += bytes;
  busy_ = true;
  finished_ = false;
}

void PlainScanner::finish() { busy_ = finished_ = true; }

Result<std::string_view> PlainScanner::take() {
  drop_passed();
  busy_ = false;
  // Measured first: afterwards the bytes depend on whether a secret was there.
  const Alphabet& alphabet = inspection_.watchlist.alphabet(inspection_.treatment);
  const std::size_t held = finished_ ? 0 : held_back(buffer_, alphabet);
  if (auto failure = inspection_.treat(buffer_, !finished_)) return std::move(*failure);
  passed_ = buffer_.size() - held;
  return std::string_view(buffer_).substr(0, passed_);
}

}  // namespace devbox::proxy::credentials
