#include "proxy/credentials/scan/matcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "config/limits.hpp"

namespace devbox::proxy::credentials {
namespace {

constexpr std::size_t anchor_bytes = 12;
/// A JSON text inside a JSON string, as in an agent's tool calls, has two.
constexpr int escape_layers = 2;
/// Up to this size, as for a URL or a form, traffic is decoded whole: any mix of escapes is read.
constexpr std::size_t small_bytes = 4 << 10;

/// The longest run of letters and digits in `text`, or its first byte if it has none.
Extent longest_run(std::string_view text) {
  Extent best{0, 1};
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (std::isalnum(static_cast<unsigned char>(text[i])) == 0) {
      start = i + 1;
    } else if (i + 1 - start >= best.end - best.start) {
      best = {start, i + 1};
    }
  }
  return best;
}

std::string escape_all(std::string_view text, std::string_view lead) {
  std::string escaped;
  for (const char c : text) escaped += fmt::format("{}{:02x}", lead, static_cast<unsigned char>(c));
  return escaped;
}

}  // namespace

Matcher::Matcher(std::vector<Form> forms) : forms_(std::move(forms)), literals_(choose_anchors()) {}

std::vector<std::string> Matcher::choose_anchors() {
  std::vector<std::string> strings;
  for (std::size_t index = 0; index < forms_.size(); ++index) {
    const Form& form = forms_[index];
    const auto add = [&](std::string text, std::size_t end) {
      strings.push_back(std::move(text));
      anchors_.push_back({index, end});
    };
    const Extent run = longest_run(form.text);
    // A line break may cut one anchor of an encoded form, but not two.
    const std::size_t count = form.plain || run.end - run.start < 8 ? 1 : 2;
    const std::size_t size = std::min(anchor_bytes, (run.end - run.start) / count);
    for (std::size_t i = 0, end = run.end; i < count; ++i, end -= size) {
      add(form.text.substr(end - size, size), end);
    }
    if (!form.plain) continue;
    const std::string sample = form.text.substr(run.start, std::min<std::size_t>(size, 4));
    for (const std::string_view lead : {"%", "\\u00"}) add(escape_all(sample, lead), 0);
  }
  return strings;
}

std::optional<Matcher::Match> Matcher::confirm(std::string_view text, Literals::Hit hit) const {
  const Anchor& anchor = anchors_[hit.index];
  if (anchor.end == 0 || hit.end < anchor.end) return std::nullopt;
  const Form& form = forms_[anchor.form];
  const std::size_t start = hit.end - anchor.end;
  if (!form.is(text.substr(start, form.text.size()))) return std::nullopt;
  return Match{anchor.form, {start, start + form.text.size()}};
}

std::vector<Matcher::Match> Matcher::find(std::string_view traffic) const {
  constexpr std::size_t reach = config::limits::held_back_bytes;
  std::vector<Match> matches;
  std::vector<Extent> doubtful;
  if (traffic.size() <= small_bytes) doubtful.push_back({0, traffic.size()});
  for (const Literals::Hit hit : literals_.find(traffic)) {
    if (const auto match = confirm(traffic, hit)) {
      matches.push_back(*match);
      continue;
    }
    const Extent around{hit.end - std::min(hit.end, reach),
                        std::min(hit.end + reach, traffic.size())};
    if (doubtful.empty() || around.start > doubtful.back().end) doubtful.push_back(around);
    doubtful.back().end = std::max(doubtful.back().end, around.end);
  }
  const auto is_escape = [](char c) { return c == '%' || c == '\\' || c == '\n'; };
  for (const Extent part : doubtful) {
    if (std::any_of(traffic.begin() + part.start, traffic.begin() + part.end, is_escape)) {
      find_escaped(Reading::of(traffic, part), escape_layers, matches);
    }
  }
  return matches;
}

void Matcher::find_escaped(const Reading& reading, int layers, std::vector<Match>& matches) const {
  for (const Escapes escapes : {Escapes::percent, Escapes::json}) {
    // Either kind drops line breaks, so the first always has its turn.
    if (escapes == Escapes::json && reading.text.find('\\') == std::string::npos) continue;
    const Reading decoded = unescape(reading, escapes);
    if (decoded.text.size() == reading.text.size()) continue;
    for (const Literals::Hit hit : literals_.find(decoded.text)) {
      if (const auto match = confirm(decoded.text, hit)) {
        matches.push_back({match->form,
                           {decoded.sources[match->place.start].start,
                            decoded.sources[match->place.end - 1].end}});
      }
    }
    if (layers > 1) find_escaped(decoded, layers - 1, matches);
  }
}

}  // namespace devbox::proxy::credentials
