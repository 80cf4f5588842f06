#include "config/image_reference.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sys/text.hpp"

namespace devbox::config {
namespace {

constexpr std::size_t longest_reference = 512;

/// Lower-case letters and digits, with any of `more` after the first.
bool is_word(std::string_view text, std::string_view more) {
  const auto is_plain = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); };
  return !text.empty() && is_plain(text.front()) && std::ranges::all_of(text, [&](char c) {
    return is_plain(c) || more.find(c) != std::string_view::npos;
  });
}

bool is_digest(std::string_view text) {
  constexpr std::string_view algorithm = "sha256:";
  return text.starts_with(algorithm) && text.size() == algorithm.size() + 64 &&
         text.find_first_not_of("0123456789abcdef", algorithm.size()) == std::string_view::npos;
}

}  // namespace

std::optional<std::string> full_image_reference(std::string_view text) {
  if (text.size() > longest_reference) return std::nullopt;
  for (const std::string_view scheme : {"docker://", "https://"}) {
    if (text.starts_with(scheme)) text.remove_prefix(scheme.size());
  }
  std::string registry = sys::lowercase(text.substr(0, text.find('/')));
  if (registry.size() < text.size() &&
      (registry == "localhost" || registry.find_first_of(".:") != std::string::npos)) {
    text.remove_prefix(registry.size() + 1);
  } else {
    registry = "docker.io";
  }
  const std::size_t at = std::min(text.find('@'), text.size());
  const std::size_t colon = std::min(text.find(':'), at);
  const std::string_view name = text.substr(0, colon);
  const std::string_view tag = colon < at ? text.substr(colon + 1, at - colon - 1) : "latest";
  const auto parts = sys::split(name, '/');
  if (!is_word(registry, ".-:") || registry.ends_with(':') ||
      !is_word("0" + sys::lowercase(tag), "._-") || tag.empty() ||
      (at < text.size() && !is_digest(text.substr(at + 1))) ||
      !std::ranges::all_of(parts, [](std::string_view part) { return is_word(part, "._-"); })) {
    return std::nullopt;
  }
  return fmt::format("{}/{}{}{}", registry,
                     registry == "docker.io" && parts.size() == 1 ? "library/" : "", name,
                     at < text.size() ? std::string(text.substr(at)) : ":" + std::string(tag));
}

}  // namespace devbox::config
