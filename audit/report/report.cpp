#include "audit/report/report.hpp"

#include <fmt/format.h>

#include <array>
#include <random>
#include <utility>

#include "audit/json_text.hpp"
#include "audit/report/assets.hpp"
#include "audit/show/formats.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

constexpr std::size_t chunk_bytes = 4 << 20;
constexpr std::string_view head_mark = "<!--head-->";
constexpr std::string_view body_mark = "<!--body-->";

std::string_view before(std::string_view page, std::string_view mark) {
  return page.substr(0, page.find(mark));
}

std::string_view after(std::string_view page, std::string_view mark) {
  return page.substr(page.find(mark) + mark.size());
}

/// Direction overrides would let a name on the page read as another.
void append_shown(std::string& out, std::string_view text) {
  append_escaped(out += '"', sys::printable(text));
  out += '"';
}

std::string kind_of(const Record& record, std::string_view fix) {
  std::string json;
  JsonObject kind(json);
  const auto text = [&](std::string_view name, std::string_view value) {
    append_shown(kind.key(name), value);
  };
  text("run", record.run);
  text("project", record.project);
  text("decision", record.is_file() ? "file" : decision_of(record));
  text("method", record.method);
  text("origin", record.is_file() ? "" : origin_of(record));
  text("host", record.host);
  text("status", status_text(record));
  text("command", record.command);
  text("address", record.address);
  text("rule", record.rule);
  text("reason", record.reason);
  text("detail", record.detail);
  text("operation", record.operation);
  text("fix", fix);
  kind.number("pid", record.pid).number("count", record.is_file() ? 1 : record.count).close();
  return json;
}

}  // namespace

Report::Report(Write write) : write_(std::move(write)) {
  std::random_device random;
  nonce_ = fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
  write_(before(assets::page_html, head_mark));
  write_(fmt::format(R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; )"
                     R"(base-uri 'none'; style-src 'nonce-{0}'; script-src 'nonce-{0}'">)"
                     R"(<style nonce="{0}">{1}</style>)",
                     nonce_, assets::page_css));
  write_(before(after(assets::page_html, head_mark), body_mark));
}

void Report::write_data(std::string_view attribute, std::string_view json) {
  std::string element = fmt::format(R"(<script type="application/json" {}>)", attribute);
  // Without a '<', nothing can end the element early.
  for (const char& c : json) element += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  write_(element += "</script>\n");
}

void Report::write_chunk() {
  write_data(R"(class="chunk")", R"({"kinds":[)" + kinds_ + R"(],"rows":[)" + rows_ + "]}");
  kind_numbers_.clear();
  kinds_.clear();
  rows_.clear();
}

void Report::add(const Record& record, std::string_view fix) {
  const auto [kind, is_new] = kind_numbers_.try_emplace(kind_of(record, fix), kind_numbers_.size());
  if (is_new) kinds_.append(kinds_.empty() ? "" : ",").append(kind->first);
  const auto later = record.time - std::exchange(last_time_, record.time);
  fmt::format_to(std::back_inserter(rows_), "{}[{},{},", rows_.empty() ? "" : ",", later.count(),
                 kind->second);
  append_shown(rows_, record.is_file() ? file_text(record) : record.path);
  fmt::format_to(std::back_inserter(rows_), ",{},{},{}]", record.bytes_sent(), record.bytes_down,
                 record.duration_us.value_or(0));
  if (kinds_.size() + rows_.size() > chunk_bytes) write_chunk();
}

void Report::finish(const About& about) {
  write_chunk();
  std::string json;
  JsonObject object(json);
  append_shown(object.key("project"), about.project);
  object.text("note", about.note).key("events") += '[';
  for (const Event& event : about.events) {
    JsonObject item(json += json.back() == '[' ? "" : ",");
    item.time("time", event.time).text("run", event.run).text("kind", event.kind);
    append_shown(item.key("command"), event.info.command);
    append_shown(item.key("text"), event_text(event));
    item.close();
  }
  json += R"(],"findings":[)";
  for (const Finding& finding : about.findings) {
    constexpr std::array kinds{"secret", "upload", "names", "script", "package", "new"};
    JsonObject item(json += json.back() == '[' ? "" : ",");
    item.text("kind", kinds.at(static_cast<std::size_t>(finding.kind)));
    append_shown(item.key("text"), finding.text);
    append_shown(item.key("host"), finding.host);
    item.close();
  }
  write_data(R"(id="about")", json + "]}");
  write_(fmt::format(R"(<script type="module" nonce="{}">{}</script>)", nonce_, assets::page_js));
  write_(after(assets::page_html, body_mark));
}

}  // namespace devbox::audit
