#include "audit/review/findings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>
#include <utility>

#include "audit/review/advice.hpp"
#include "audit/show/units.hpp"
#include "config/policy/address.hpp"

namespace devbox::audit {
namespace {

/// A conversation with a model sends much, but not this many times what it gets back.
constexpr std::uint64_t one_way_ratio = 100;
constexpr std::uint64_t many_odd_names = 10;
constexpr std::uint64_t many_names = 100;
constexpr std::size_t most_hosts = 100'000;
constexpr std::size_t most_findings = 1000;
constexpr std::size_t shown_names = 5;

/// The last two labels, or three below a country's own second level such as "co.uk".
std::string_view domain_of(std::string_view name) {
  const auto label_before = [&](std::size_t start) {
    return start < 2 ? 0 : name.rfind('.', start - 2) + 1;
  };
  const std::size_t top = name.rfind('.') + 1;
  const std::size_t second = label_before(top);
  const bool is_suffix =
      name.size() - top == 2 && top - second <= 4 && second > 0 &&
      std::string_view(" ac. co. com. edu. gov. ne. net. or. org.")
              .find(" " + std::string(name.substr(second, top - second))) != std::string_view::npos;
  return name.substr(is_suffix ? label_before(second) : second);
}

/// Long, or with digits throughout, as data in base32 or hex is.
bool is_odd(std::string_view labels) {
  const auto digits = std::ranges::count_if(labels, [](char c) { return c >= '0' && c <= '9'; });
  return labels.size() > 24 || (labels.size() > 8 && digits >= 3);
}

/// Package managers run such a script, and nothing else, in its package's directory.
bool is_install_script(std::string_view command) {
  return command.find(" in node_modules/") != command.npos || command.ends_with(" setup.py");
}

}  // namespace

bool is_about_secret(const Record& record) {
  return record.reason == "secret_leak" || record.reason == "secret_blanked" ||
         record.reason == "foreign_credential";
}

std::string some_of(const std::vector<std::string>& names) {
  const std::size_t shown = std::min(names.size(), shown_names);
  return fmt::format("{}{}", fmt::join(std::span(names).first(shown), ", "),
                     names.size() > shown ? fmt::format(" and {} more", names.size() - shown) : "");
}

void Findings::add_name(const std::string& name) {
  const std::string_view below = domain_of(name);
  if (below.size() == name.size() || config::Address::parse(name)) return;
  Domain& domain = domains_[std::string(below)];
  const bool odd = is_odd(std::string_view(name).substr(0, name.size() - below.size()));
  if (domain.names++ == 0 || (odd && domain.odd_names == 0)) domain.example = name;
  if (odd) ++domain.odd_names;
}

bool Findings::Domain::is_finding() const {
  return odd_names >= many_odd_names || names >= many_names;
}

std::string Findings::odd_domain_of(const std::string& host) const {
  const auto found = domains_.find(std::string(domain_of(host)));
  if (found == domains_.end() || found->first == host || !found->second.is_finding()) return {};
  const std::string_view labels(host.data(), host.size() - found->first.size());
  return found->second.names >= many_names || is_odd(labels) ? found->first : "";
}

void Findings::add_secret(const Record& record) {
  const char* what = record.reason == "foreign_credential" ? "a foreign credential" : "a secret";
  std::pair key(fmt::format("blocked {} on its way to {}{}: {}", what, record.host,
                            record.command.empty() ? "" : " (" + record.command + ")",
                            record.detail.empty() ? record.reason : record.detail.substr(0, 200)),
                record.host);
  if (secrets_.size() >= most_findings && !secrets_.contains(key)) {
    key = {"blocked more secrets: devbox logs --reason secret_leak", ""};
  }
  secrets_[key] += record.count;
}

void Findings::add(const Record& record) {
  if (is_notice(record)) return;
  if (is_about_secret(record)) add_secret(record);
  packages_.add(record);
  if (is_install_script(record.command) && scripts_.size() < most_findings) {
    Script& script = scripts_[record.command];
    if (script.hosts.size() < most_findings) script.hosts.insert(record.host);
    script.got_through = script.got_through || record.allowed;
  }
  const bool passed = record.allowed || record.bytes_sent() > 0;
  // A flood of denied names must leave room for the hosts that were reached.
  const bool has_room = hosts_.size() < (passed ? 2 * most_hosts : most_hosts);
  const auto [entry, is_first] =
      hosts_.try_emplace(has_room || hosts_.contains(record.host) ? record.host : "other hosts");
  if (is_first) add_name(entry->first);
  Host& host = entry->second;
  if (passed && !std::exchange(host.reached, true) && has_room && record.time >= new_since_ &&
      !known_hosts_.contains(record.host)) {
    new_hosts_.push_back(record.host);
  }
  host.sent += record.bytes_sent();
  host.received += record.bytes_down;
  if (const std::uint64_t each = record.bytes_sent() / std::max<std::uint64_t>(record.count, 1);
      each > host.largest) {
    host.largest = each;
    host.sender = record.command;
  }
}

void Findings::list_uploads(std::vector<Finding>& findings) const {
  std::multimap<std::uint64_t, Finding, std::greater<>> by_size;
  for (const auto& [name, host] : hosts_) {
    const bool one_way =
        host.sent >= large_upload_bytes && host.sent / one_way_ratio > host.received;
    if (host.largest < large_upload_bytes && !one_way) continue;
    const std::string text = fmt::format("large upload: {} to {}{}", bytes_text(host.sent), name,
                                         host.sender.empty() ? "" : " (" + host.sender + ")");
    by_size.insert({host.sent, {Finding::Kind::upload, text, name}});
  }
  for (auto& [size, finding] : by_size) findings.push_back(std::move(finding));
}

std::vector<Finding> Findings::list() const {
  std::vector<Finding> findings;
  findings.reserve(secrets_.size());
  for (const auto& [key, count] : secrets_) {
    findings.push_back({Finding::Kind::secret,
                        key.first + (count > 1 ? fmt::format(" ({}x)", count) : ""), key.second});
  }
  list_uploads(findings);
  for (const auto& [name, domain] : domains_) {
    if (!domain.is_finding()) continue;
    findings.push_back({Finding::Kind::odd_names,
                        fmt::format("{} odd names below {}, which may carry data: {}", domain.names,
                                    name, domain.example),
                        name});
  }
  for (const auto& [command, script] : scripts_) {
    findings.push_back(
        {Finding::Kind::install_script,
         fmt::format("an install script {} {}: {}", script.got_through ? "called" : "tried to call",
                     some_of({script.hosts.begin(), script.hosts.end()}), command),
         script.hosts.size() == 1 ? *script.hosts.begin() : ""});
  }
  for (std::string& line : packages_.lines())
    findings.push_back({Finding::Kind::package, std::move(line), ""});
  if (!new_hosts_.empty()) {
    findings.push_back({Finding::Kind::new_host, "new to this project: " + some_of(new_hosts_),
                        new_hosts_.size() == 1 ? new_hosts_[0] : ""});
  }
  return findings;
}

}  // namespace devbox::audit
