#pragma once

#include "proxy/filters/collected_reply.hpp"
#include "proxy/forward/filter.hpp"
#include "proxy/packages/age_rule.hpp"
#include "proxy/packages/url.hpp"

namespace devbox::proxy {

/// Asks a registry for a package's dates, on behalf of one request and with its login.
class DateLookup {
 public:
  /// `request` must still have the client's own head. The arguments must outlive this.
  DateLookup(const Request& request, const packages::PackageUrl& url,
             const packages::AgeRule& rule);

  /// Tries the places that may have the dates, the cheapest first, until one has any. `skipped` of
  /// them are known to have none.
  Task<Result<std::shared_ptr<const packages::Dates>>> run(std::size_t skipped = 0);

  /// Whether the policy lets it ask.
  bool may_ask() const;
  /// Whether the registry has turned it away, which says nothing of what it lists.
  bool was_refused() const { return was_refused_; }
  /// Where a registry of crates has its files: the start of their URLs.
  Task<Result<std::string>> crate_downloads();

 private:
  Task<Result<std::shared_ptr<CollectedReply>>> fetch(std::string target, std::string_view accept);
  Task<Result<packages::Dates>> ask(std::string target, std::string_view accept);

  const Request& request_;
  const packages::PackageUrl& url_;
  const packages::AgeRule& rule_;
  std::string authorization_;
  bool was_refused_ = false;
};

/// The URL of a request.
std::string url_of(const Destination& destination, std::string_view target);

/// The index in `reply`, dated as far as the reply itself allows. Nothing if it holds none.
Result<std::optional<packages::Index>> read_index(const Message& reply,
                                                  const config::Package& package,
                                                  packages::Date cutoff);

}  // namespace devbox::proxy
