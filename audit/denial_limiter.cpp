#include "audit/denial_limiter.hpp"

#include <algorithm>
#include <utility>

#include "config/limits.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

namespace limits = config::limits;

/// In records for exact repeats, and in bytes for the wider groups.
constexpr std::array<std::size_t, 4> budgets{limits::logged_repeats, limits::denial_log_bytes / 16,
                                             limits::denial_log_bytes / 4,
                                             limits::denial_log_bytes};

/// A key is these parts, each ended by a NUL. It is also all that a count's record needs.
enum Part { protocol, reason, host, port, rule, method, target, operation, command, part_count };

void add_part(std::string& key, std::string_view part) {
  const auto start = static_cast<std::ptrdiff_t>(key.size());
  key += part;
  std::replace(key.begin() + start, key.end(), '\0', '?');
  key += '\0';
}

/// "a.b.example.org" is in "*.example.org", and "203.0.113.7" in "203.0.*".
void add_domain(std::string& key, std::string_view name) {
  if (name.find(':') != name.npos || name.find_first_not_of("0123456789.") == name.npos) {
    add_part(key, name.substr(0, name.find_first_of(".:", name.find_first_of(".:") + 1) + 1));
    key.insert(key.size() - 1, "*");
    return;
  }
  const std::size_t last_dot = name.rfind('.');
  key += last_dot == name.npos ? "*" : "*.";
  add_part(key, last_dot == name.npos ? "" : name.substr(name.rfind('.', last_dot - 1) + 1));
}

}  // namespace

void DenialLimiter::make_keys(const Attempt& denial) {
  std::string& kind = keys_[everything];
  kind.clear();
  add_part(kind, std::to_string(static_cast<int>(denial.protocol)));
  add_part(kind, denial.reason);
  add_domain(keys_[domain] = kind, denial.host);

  std::string& place = keys_[destination] = kind;
  add_part(place, denial.host);
  add_part(place, std::to_string(denial.port));
  add_part(place, denial.rule);

  std::string& exact = keys_[repeats] = place;
  add_part(exact, denial.method);
  add_part(exact, denial.target);
  add_part(exact, denial.operation);
  if (denial.process != nullptr) add_part(exact, denial.process->command);
  add_part(kind, "*");
}

bool DenialLimiter::admit(const Attempt& denial, std::size_t bytes) {
  make_keys(denial);
  for (std::size_t level = 0; level < levels; ++level) {
    const auto found = groups_[level].find(keys_[level]);
    if (found == groups_[level].end() || found->second.used < budgets[level]) continue;
    if (denial.process != nullptr) found->second.pid = denial.process->pid;
    if (found->second.counted++ == 0) counting_.push_back(&*found);
    return false;
  }
  for (std::size_t level = 0; level < levels; ++level) {
    groups_[level][keys_[level]].used += level == repeats ? 1 : bytes;
  }
  return true;
}

void DenialLimiter::report(const std::string& key, Group& group) {
  std::vector<std::string_view> parts = sys::split(key, '\0');
  parts.resize(part_count);
  const auto number = [&](Part part) { return sys::parse_number(parts[part]).value_or(0); };
  const Process process{group.pid, std::string(parts[command])};
  report_({.allowed = false,
           .rule = parts[rule],
           .reason = parts[reason],
           .protocol = static_cast<config::Protocol>(number(protocol)),
           .method = parts[method],
           .host = parts[host],
           .port = static_cast<std::uint16_t>(number(port)),
           .target = parts[target],
           .process = process.command.empty() ? nullptr : &process,
           .operation = parts[operation]},
          std::exchange(group.counted, 0));
}

void DenialLimiter::advance(Time time) {
  if (std::chrono::abs(time - period_start_) < limits::denial_log_period) return;
  report_all();
  groups_ = {};
  period_start_ = time;
}

void DenialLimiter::report_all() {
  for (auto* entry : std::exchange(counting_, {})) report(entry->first, entry->second);
}

}  // namespace devbox::audit
