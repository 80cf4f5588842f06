#include "proxy/packages/date_cache.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"
#include "proxy/packages/dates.hpp"
#include "proxy/packages/url.hpp"

namespace devbox::proxy::packages {
namespace {

std::string index_of(const PackageUrl& url) {
  const config::BaseUrl& index = url.registry->index;
  return fmt::format("{}:{}{}", index.host.text(), index.port,
                     index_path(*url.registry, url.package.name));
}

std::size_t size_of(const Dates& dates) { return dates.by_key.size() + dates.tags.size() + 1; }

}  // namespace

std::shared_ptr<const Dates> DateCache::find(const PackageUrl& url) const {
  const auto found = by_index_.find(index_of(url));
  return found == by_index_.end() ? nullptr : found->second;
}

std::shared_ptr<const Dates> DateCache::keep(const PackageUrl& url, Dates dates) {
  if (count_ + size_of(dates) > config::limits::package_dates) {
    by_index_.clear();
    count_ = 0;
  }
  auto& kept = by_index_[index_of(url)];
  if (kept) count_ -= size_of(*kept);
  count_ += size_of(dates);
  return kept = std::make_shared<const Dates>(std::move(dates));
}

}  // namespace devbox::proxy::packages
