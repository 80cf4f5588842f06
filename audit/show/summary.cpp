#include "audit/show/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "audit/json_text.hpp"
#include "audit/show/units.hpp"
#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

using KeyOf = const std::string& (*)(const Record&, std::string&);

template <std::string Record::* member>
const std::string& text_key(const Record& record, std::string&) {
  return record.*member;
}

template <auto describe>
const std::string& made_key(const Record& record, std::string& scratch) {
  return scratch = describe(record);
}

constexpr std::array<std::pair<std::string_view, KeyOf>, 10> fields{{
    {"host", text_key<&Record::host>},
    {"process", text_key<&Record::command>},
    {"run", text_key<&Record::run>},
    {"project", text_key<&Record::project>},
    {"rule", text_key<&Record::rule>},
    {"reason", text_key<&Record::reason>},
    {"protocol", text_key<&Record::protocol>},
    {"method", text_key<&Record::method>},
    {"status", made_key<status_text>},
    {"decision", made_key<decision_of>},
}};

constexpr std::string_view row = "{:>8}  {:>6}  {:>6}  {:>8}  {:<19}  {}\n";

}  // namespace

void Totals::add(const Record& record) {
  requests += record.count;
  if (!record.allowed) denied += record.count;
  head_bytes_up += record.head_bytes_up;
  bytes_up += record.bytes_up;
  bytes_down += record.bytes_down;
  first = std::min(first, record.time);
  last = std::max(last, record.time);
}

Summary::Summary(const std::string& field) : field_(sys::lowercase(sys::trim(field))) {
  std::string names;
  for (const auto& [name, key_of] : fields) {
    if (name == field_) key_of_ = key_of;
    names.append(" ").append(name);
  }
  if (key_of_ == nullptr) throw sys::Error("cannot group by " + field, "give one of:" + names);
}

void Summary::add(const Record& record) {
  const std::string& key = key_of_(record, scratch_);
  auto group = groups_.find(key);
  if (group == groups_.end()) {
    bytes_ += key.size() + sizeof(*group);
    group = groups_.try_emplace(bytes_ > config::limits::summary_bytes ? "(others)" : key).first;
  }
  group->second.add(record);
}

std::vector<std::pair<std::string, Totals>> Summary::groups() const {
  std::vector<std::pair<std::string, Totals>> sorted(groups_.begin(), groups_.end());
  const bool by_name = field_ == "run";
  std::ranges::sort(sorted, [&](const auto& left, const auto& right) {
    if (by_name || left.second.requests == right.second.requests) return left.first < right.first;
    return left.second.requests > right.second.requests;
  });
  return sorted;
}

std::string Summary::text(Format format) const {
  std::string out;
  if (format == Format::csv)
    out = field_ + ",requests,denied,bytes_up,bytes_down,first,last,bytes_sent\r\n";
  if (format == Format::table && !groups_.empty()) {
    std::string title = field_;
    for (char& c : title) c = static_cast<char>(c - 'a' + 'A');
    out = fmt::format(row, "REQUESTS", "DENIED", "SENT", "RECEIVED", "LAST", title);
  }
  for (const auto& [key, totals] : groups()) {
    if (format == Format::table) {
      out += fmt::format(row, totals.requests, totals.denied, bytes_text(totals.bytes_sent()),
                         bytes_text(totals.bytes_down), local_time_text(totals.last),
                         key.empty() ? "-" : sys::printable(key));
    } else if (format == Format::csv) {
      append_csv_text(out, key);
      out += fmt::format(",{},{},{},{},{},{},{}\r\n", totals.requests, totals.denied,
                         totals.bytes_up, totals.bytes_down, time_text(totals.first),
                         time_text(totals.last), totals.bytes_sent());
    } else {
      JsonObject line(out);
      line.text(field_, key).number("requests", totals.requests).number("denied", totals.denied);
      line.number("bytes_up", totals.bytes_up).number("bytes_down", totals.bytes_down);
      line.number("head_bytes_up", totals.head_bytes_up).number("bytes_sent", totals.bytes_sent());
      line.text("first", time_text(totals.first)).text("last", time_text(totals.last)).close_line();
    }
  }
  return out;
}

}  // namespace devbox::audit
