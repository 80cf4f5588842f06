#pragma once

#include <list>

#include "proxy/http/failure.hpp"
#include "proxy/packages/index.hpp"

namespace devbox::proxy::packages {

/// An index without the versions that are too young.
struct FilteredIndex {
  /// Views of the index's text and of `added`. Together they are the new text.
  std::vector<std::string_view> pieces;
  std::list<std::string> added;
  /// What is left out, for people. Empty if nothing is.
  std::string withheld;
  bool withholds_release = false;  ///< More than pre-releases, which some publish every night.
  bool is_all_old = true;          ///< Without the help of `packages.allow_new`.
};

/// `packages.min_age` for one package at one moment.
class AgeRule {
 public:
  /// `policy` must outlive it.
  AgeRule(const config::PackagePolicy& policy, config::Package package, Date now)
      : policy_(policy), package_(std::move(package)), now_(now) {}

  Date cutoff() const { return now_ - policy_.min_age; }

  /// The refusal for the download that `dates` list as `key`.
  std::optional<Failure> check_file(const Dates& dates, const std::string& key) const;
  /// The refusal for a version, or for all if there is none, that has no date because of `cause`.
  Failure undated(std::string_view cause) const;
  /// Fails if no version would be left.
  Result<FilteredIndex> filter(const Index& index, const Dates& dates) const;
  /// The version that npm's `tag` stands for, among those that are old enough.
  std::optional<std::string> resolve_tag(const Dates& dates, const std::string& tag) const;

 private:
  bool admits(const std::string& version, std::optional<Date> date) const;
  std::string describe(const std::string& version, std::optional<Date> date) const;
  Failure too_new(const std::string& versions) const;

  const config::PackagePolicy& policy_;
  config::Package package_;
  Date now_;
};

}  // namespace devbox::proxy::packages
