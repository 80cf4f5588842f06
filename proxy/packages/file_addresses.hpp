#pragma once

#include <map>
#include <unordered_map>

#include "proxy/packages/url.hpp"

namespace devbox::proxy::packages {

struct Index;

/// The downloads that lie outside their registry, as the lists and redirects of a run name them.
class FileAddresses {
 public:
  /// Notes that `reference`, in a reply from the URL `base`, leads to `file`.
  void add(std::string_view base, std::string_view reference, const PackageUrl& file);
  /// The same for each file of `index`, which is that of `package`.
  void add(std::string_view base, const Index& index, const PackageUrl& package);

  /// Nothing for a file whose own name is that of another package or version.
  std::optional<PackageUrl> find(const config::Host& host, std::uint16_t port,
                                 std::string_view target) const;

  /// The `dl` of each registry of crates, whose lists have no URLs.
  std::map<const config::Registry*, std::string> crate_downloads;

 private:
  std::unordered_map<std::string, PackageUrl> files_;
  std::size_t bytes_ = 0;
};

}  // namespace devbox::proxy::packages
