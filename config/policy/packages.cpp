#include "config/policy/packages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;

constexpr std::array<Text, 3> ecosystem_names{"npm", "pypi", "crates"};

/// Takes "ECOSYSTEM:" off `text`.
Ecosystem take_ecosystem(Text& text, Text example) {
  const std::size_t colon = text.find(':');
  const auto* found =
      std::ranges::find(ecosystem_names, sys::lowercase(sys::trim(text.substr(0, colon))));
  if (colon == Text::npos || found == ecosystem_names.end()) {
    throw sys::Error("it must start with npm:, pypi: or crates:",
                     fmt::format("write it like {}", example));
  }
  text = sys::trim(text.substr(colon + 1));
  return static_cast<Ecosystem>(found - ecosystem_names.begin());
}

/// A star crosses the slash of a scope, so that "npm:*" is every package.
Glob any_text_glob(Text pattern) {
  std::string doubled;
  for (const char c : pattern) {
    if (c != '*') {
      doubled += c;
    } else if (!doubled.ends_with('*')) {
      doubled += "**";
    }
  }
  return Glob(doubled, Glob::Case::ignored);
}

bool has_only(Text text, Text punctuation) {
  return !text.empty() && std::ranges::all_of(sys::lowercase(text), [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || punctuation.find(c) != Text::npos;
  });
}

}  // namespace

Text name(Ecosystem ecosystem) { return ecosystem_names.at(static_cast<std::size_t>(ecosystem)); }

// npm has old names that differ only in case, but mirrors on some databases ignore it.
std::string canonical_name(Ecosystem ecosystem, Text name) {
  std::string lower = sys::lowercase(name);
  if (ecosystem == Ecosystem::npm) return lower;
  std::ranges::replace(lower, '_', '-');
  if (ecosystem == Ecosystem::crates) return lower;
  // PEP 503.
  std::ranges::replace(lower, '.', '-');
  const auto repeats =
      std::ranges::unique(lower, [](char a, char b) { return a == b && a == '-'; });
  lower.erase(repeats.begin(), repeats.end());
  return lower;
}

std::string Package::text() const {
  return fmt::format("{}:{}{}{}", config::name(ecosystem), name, version.empty() ? "" : "@",
                     version);
}

PackagePattern PackagePattern::parse(Text text) {
  constexpr Text example = "npm:left-pad, npm:@acme/* or pypi:requests@2.32.0";
  Text rest = text;
  const Ecosystem ecosystem = take_ecosystem(rest, example);
  const std::size_t at = rest.find('@', 1);
  const Text name = rest.substr(0, at);
  const bool is_npm = ecosystem == Ecosystem::npm;
  const bool lacks_name =
      name.starts_with('@') && name.find_first_of("/*") >= name.size() - 1 && !name.ends_with('*');
  if (!has_only(name, is_npm ? "*-_.@/~!'()" : "*-_.") || lacks_name ||
      (at != Text::npos && !has_only(rest.substr(at + 1), "*-_.+!"))) {
    throw sys::Error("it is not a package's name", fmt::format("write it like {}", example));
  }
  PackagePattern pattern{ecosystem, any_text_glob(canonical_name(ecosystem, name)), std::nullopt,
                         std::string(text)};
  if (at != Text::npos) pattern.version = any_text_glob(rest.substr(at + 1));
  return pattern;
}

bool PackagePattern::matches(const Package& package) const {
  return package.ecosystem == ecosystem && name.matches(canonical_name(ecosystem, package.name)) &&
         (!version || (!package.version.empty() && version->matches(package.version)));
}

std::optional<BaseUrl> BaseUrl::parse(Text text) {
  const std::size_t mark = text.find("://");
  const std::string scheme = sys::lowercase(text.substr(0, mark));
  if (mark == Text::npos || (scheme != "https" && scheme != "http")) return std::nullopt;
  text.remove_prefix(mark + 3);
  while (text.ends_with('/')) text.remove_suffix(1);
  const Text server = text.substr(0, text.find('/'));
  const Text path = text.substr(server.size());
  auto authority = Authority::parse(server);
  if (!authority || (!path.empty() && !has_only(path, "/-_.~%@+:=,"))) return std::nullopt;
  const bool https = scheme == "https";
  return BaseUrl{https, std::move(authority->host), authority->port.value_or(https ? 443 : 80),
                 std::string(path)};
}

bool BaseUrl::is_at(const Host& other, std::uint16_t other_port) const {
  const auto is_usual = [](std::uint16_t number) { return number == 80 || number == 443; };
  return host == other && (port == other_port || (is_usual(port) && is_usual(other_port)));
}

std::string registry_root(std::string url) {
  while (url.ends_with('/')) url.pop_back();
  for (const Text index : {"/simple", "/+simple", "/index"}) {
    if (url.ends_with(index) && !url.ends_with(":/" + std::string(index))) {
      url.resize(url.size() - index.size());
    }
  }
  return url;
}

std::optional<Registry> Registry::at(Ecosystem ecosystem, Text index) {
  auto list = BaseUrl::parse(index);
  auto files =
      ecosystem == Ecosystem::npm ? list : BaseUrl::parse(registry_root(std::string(index)));
  if (!list || !files) return std::nullopt;
  return Registry{ecosystem, std::move(*list), std::move(*files)};
}

Registry Registry::parse(Text text) {
  constexpr Text example = "pypi:https://mirror.example.com/simple";
  const Ecosystem ecosystem = take_ecosystem(text, example);
  if (text.starts_with("sparse+")) text.remove_prefix(text.find('+') + 1);
  const Text index = text.substr(0, text.find(' '));
  const Text rest = sys::trim(text.substr(index.size()));
  auto registry = at(ecosystem, index);
  auto files = BaseUrl::parse(rest);
  if (!registry || (!rest.empty() && !files)) {
    throw sys::Error("it is not a plain URL",
                     fmt::format("write it like {}, without a login", example));
  }
  if (files) registry->files = std::move(*files);
  return std::move(*registry);
}

const PackagePattern* PackagePolicy::denial_of(const Package& package) const {
  const auto found =
      std::ranges::find_if(deny, [&](const PackagePattern& each) { return each.matches(package); });
  return found == deny.end() ? nullptr : &*found;
}

bool PackagePolicy::must_age(const Package& package) const {
  return min_age.count() > 0 && std::ranges::none_of(allow_new, [&](const PackagePattern& each) {
           return each.matches(package);
         });
}

}  // namespace devbox::config
