#pragma once

#include <map>
#include <memory>
#include <string>

namespace devbox::proxy::packages {

struct Dates;
struct PackageUrl;

/// The dates that a run has seen, so that a download need not ask for its index again.
class DateCache {
 public:
  /// Null if it has none for the package.
  std::shared_ptr<const Dates> find(const PackageUrl& url) const;
  std::shared_ptr<const Dates> keep(const PackageUrl& url, Dates dates);

 private:
  std::map<std::string, std::shared_ptr<const Dates>> by_index_;
  std::size_t count_ = 0;
};

}  // namespace devbox::proxy::packages
