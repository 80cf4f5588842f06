#include "proxy/packages/file_addresses.hpp"

#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>
#include <fmt/core.h>

#include "proxy/encoding/form.hpp"
#include "proxy/packages/index.hpp"
#include "proxy/packages/json_items.hpp"

namespace devbox::proxy::packages {
namespace {

using Text = std::string_view;

/// Past it, a run forgets the addresses and asks again.
constexpr std::size_t most_bytes = 64 << 20;

/// Beside a file's name, a query is a signature that changes. Elsewhere it may choose the file.
std::string key_of(const config::Host& host, std::uint16_t port, Text target) {
  const std::string path = percent_decoded(path_of(target));
  const bool names_file = python_package_of(Text(path).substr(path.rfind('/') + 1)) ||
                          identify({}, host, port, target).named;
  return fmt::format("{} {} {}?{}", host.text(), port == 80 ? 443 : port, path,
                     names_file ? "" : percent_decoded(query_of(target)));
}

std::string address_in(Text written) {
  if (written.starts_with('"')) return json_text(written);
  std::string address;
  for (std::size_t at = 0; at < written.size(); ++at) {
    address += written[at];
    if (written.substr(at).starts_with("&amp;")) at += 4;
  }
  return address;
}

}  // namespace

void FileAddresses::add(Text base, Text reference, const PackageUrl& file) {
  const auto from = boost::urls::parse_uri(base);
  const auto to = boost::urls::parse_uri_reference(reference.substr(0, reference.find('#')));
  boost::urls::url url;
  if (!from || !to || !boost::urls::resolve(*from, *to, url)) return;
  const auto server = config::Authority::parse(url.encoded_host_and_port());
  if (!server) return;
  const std::uint16_t port = server->port.value_or(443);
  const std::string target(url.encoded_target());
  if (identify({file.registry, 1}, server->host, port, target).url) return;
  std::string key = key_of(server->host, port, target);
  const std::size_t size = sizeof file + key.size() + file.key.size() + file.package.text().size();
  if (bytes_ + size > most_bytes) {
    files_.clear();
    bytes_ = 0;
  }
  if (files_.try_emplace(std::move(key), file).second) bytes_ += size;
}

void FileAddresses::add(Text base, const Index& index, const PackageUrl& package) {
  if (is_public(*package.registry)) return;
  PackageUrl file{PackageUrl::Kind::file, package.registry, package.package};
  for (const Index::Entry& entry : index.entries) {
    file.package.version = entry.version;
    file.key = entry.key;
    if (!entry.address.empty()) add(base, address_in(entry.address), file);
  }
}

std::optional<PackageUrl> FileAddresses::find(const config::Host& host, std::uint16_t port,
                                              Text target) const {
  const auto found = files_.empty() ? files_.end() : files_.find(key_of(host, port, target));
  if (found == files_.end()) return std::nullopt;
  const config::Package& listed = found->second.package;
  const auto name = [](const config::Package& each) {
    return canonical_name(each.ecosystem, each.name);
  };
  const Identity own = identify({}, host, port, target);
  if (own.is_surely_named() &&
      (own.named->ecosystem != listed.ecosystem || own.named->version != listed.version ||
       name(*own.named) != name(listed))) {
    return std::nullopt;
  }
  return found->second;
}

}  // namespace devbox::proxy::packages
