#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "audit/record.hpp"
#include "audit/review/package_findings.hpp"

namespace devbox::audit {

/// Something in the traffic that deserves a look before the rest.
struct Finding {
  /// The most pressing first.
  enum class Kind { secret, upload, odd_names, install_script, package, new_host };

  Kind kind;
  std::string text;  ///< One line, not yet inert.
  std::string host;  ///< The one that it is about, or a domain. Empty for several.
};

/// Picks the findings out of records, in bounded memory.
class Findings {
 public:
  static constexpr std::uint64_t large_upload_bytes = 10'000'000;

  /// A host is new if it is not among `known_hosts`, and no record before `new_since` reached it.
  explicit Findings(std::set<std::string> known_hosts, Time new_since = Time::min())
      : known_hosts_(std::move(known_hosts)), new_since_(new_since) {}

  void add(const Record& record);

  std::vector<Finding> list() const;
  /// The domain, if `host` is one of the odd names that `list` has a finding about. Else empty.
  std::string odd_domain_of(const std::string& host) const;
  /// In the order of their first use.
  const std::vector<std::string>& new_hosts() const { return new_hosts_; }

 private:
  struct Host {
    bool reached = false;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    std::uint64_t largest = 0;  ///< The most that one request sent.
    std::string sender;         ///< The command behind that one.
  };
  struct Domain {
    bool is_finding() const;

    std::uint64_t names = 0;
    std::uint64_t odd_names = 0;
    std::string example;
  };
  struct Script {
    std::set<std::string> hosts;
    bool got_through = false;
  };

  void add_name(const std::string& name);
  void add_secret(const Record& record);
  void list_uploads(std::vector<Finding>& findings) const;

  std::set<std::string> known_hosts_;
  Time new_since_;
  std::vector<std::string> new_hosts_;
  std::unordered_map<std::string, Host> hosts_;
  std::map<std::string, Domain> domains_;
  std::map<std::string, Script> scripts_;  ///< By command.
  PackageFindings packages_;
  /// Counts, by the start of the line and the host.
  std::map<std::pair<std::string, std::string>, std::uint64_t> secrets_;
};

/// Whether the record is of a secret that devbox kept from leaving, or of a credential that is not
/// the user's.
bool is_about_secret(const Record& record);

/// The first few of `names`, and how many more there are.
std::string some_of(const std::vector<std::string>& names);

}  // namespace devbox::audit
