#include "cli/watch/board.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "audit/show/units.hpp"
#include "cli/console.hpp"
#include "cli/watch/screen.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

constexpr std::size_t most_destinations = 1000;
constexpr std::size_t most_recent = 100;

std::string painted(Colour colour, std::string_view text) {
  return paint(STDOUT_FILENO, colour, text);
}

/// Keeps the end, which says whose host it is.
std::string fitted(const std::string& name, std::size_t width) {
  return name.size() <= width ? name : "..." + name.substr(name.size() - width + 3);
}

/// A rule that a key would save is shown whole.
void add_wrapped(std::vector<std::string>& lines, Colour colour, std::string_view text,
                 std::size_t columns) {
  for (const std::string_view part : wrapped(text, columns)) lines.push_back(painted(colour, part));
}

std::string tinted(const audit::Record& record, const std::string& line) {
  if (record.allowed) return sys::printable(line);
  return painted(is_unexpected_denial(record) ? Colour::red : Colour::faint, line);
}

}  // namespace

void Board::add(const audit::Record& record, const std::string& rule, const std::string& fix) {
  totals_.add(record);
  recent_.resize(std::min(added_ + 1, most_recent));
  recent_[added_++ % most_recent] = record;
  Destination& destination = destination_of(record, rule);
  if (destination.fix.empty()) destination.fix = fix;
  destination.totals.add(record);
  destination.last = record;
}

void Board::note_open(const audit::Record& record, const std::string& rule) {
  if (!destinations_.contains(rule)) destination_of(record, rule).last = record;
}

Board::Destination& Board::destination_of(const audit::Record& record, const std::string& rule) {
  const std::string name = rule.empty() ? record.host : rule;
  if (destinations_.size() == most_destinations && !destinations_.contains(name)) {
    // The older half goes at once, so that a history of many hosts loads in linear time.
    std::multimap<audit::Time, std::string> by_age;
    for (const auto& [key, listed] : destinations_) {
      if (key != cursor_) by_age.emplace(listed.totals.last, key);
    }
    for (auto oldest = by_age.begin(); destinations_.size() > most_destinations / 2; ++oldest) {
      destinations_.erase(oldest->second);
    }
  }
  Destination& destination = destinations_[name];
  destination.name = name;
  if (!rule.empty()) destination.rule = rule;
  return destination;
}

std::vector<const Board::Destination*> Board::sorted() const {
  std::vector<const Destination*> all;
  all.reserve(destinations_.size());
  for (const auto& [name, destination] : destinations_) all.push_back(&destination);
  std::ranges::stable_sort(all, std::greater(), [](const Destination* destination) {
    return std::pair(is_unexpected_denial(destination->last), destination->totals.first);
  });
  return all;
}

void Board::move_cursor(int rows) {
  const auto all = sorted();
  if (all.empty()) return;
  const auto at = cursor_ ? std::ranges::find(all, *cursor_, &Destination::name) : all.begin();
  const auto last = static_cast<std::ptrdiff_t>(all.size()) - 1;
  cursor_ = all.begin()[std::clamp<std::ptrdiff_t>(at - all.begin() + rows, 0, last)]->name;
}

Board::Destination* Board::selected() { return cursor_ ? &destinations_.at(*cursor_) : nullptr; }

void Board::draw_findings(std::vector<std::string>& lines, std::size_t rows) const {
  const std::size_t shown = std::min(findings.size(), rows);
  for (std::size_t i = 0; i < shown; ++i)
    lines.push_back(painted(Colour::yellow, "! " + findings[i]));
  if (shown < findings.size()) {
    lines.push_back(painted(Colour::yellow,
                            fmt::format("! and {} more: devbox report", findings.size() - shown)));
  }
  if (!findings.empty()) lines.emplace_back();
}

void Board::draw_held(std::vector<std::string>& lines, std::size_t rows) const {
  if (held.empty()) return;
  lines.push_back(painted(Colour::bold, audit::counted(held.size(), "held change") +
                                            ": press c to see, accept or drop"));
  for (std::size_t i = 0; i < std::min(held.size(), rows); ++i)
    lines.push_back(painted(Colour::yellow, "  " + held[i]));
  lines.emplace_back();
}

void Board::draw_question(std::vector<std::string>& lines, std::size_t columns) const {
  if (!question) return;
  add_wrapped(lines, Colour::yellow, "Allow " + question->rule + "?", columns);
  lines.push_back(sys::printable(fmt::format(
      "  {}: {}", question->command.empty() ? "a process" : question->command, question->request)));
  const std::string more =
      open_questions > 1 ? fmt::format("   ({} more)", open_questions - 1) : "";
  lines.push_back(painted(Colour::bold, "  o once   t this run   y always   n no" + more));
  lines.emplace_back();
}

void Board::draw_destinations(std::vector<std::string>& lines, std::size_t rows,
                              std::size_t columns) const {
  constexpr std::string_view row = "{} {:<{}} {:>7} {:>6} {:>7}  {}";
  const std::size_t width = std::clamp<std::size_t>(columns * 2 / 5, 16, 60);
  lines.push_back(painted(Colour::faint, fmt::format(row, ' ', "DESTINATION", width, "ALLOWED",
                                                     "DENIED", "SENT", "PROCESS")));
  const auto all = sorted();
  const auto at = static_cast<std::size_t>(
      cursor_ ? std::ranges::find(all, *cursor_, &Destination::name) - all.begin() : 0);
  const std::size_t first = at - std::min(at, rows - 1);
  for (std::size_t i = first; i < std::min(all.size(), first + rows); ++i) {
    const auto& [rule, name, totals, last, fix] = *all[i];
    lines.push_back(
        tinted(last, fmt::format(row, name == cursor_ ? '>' : ' ', fitted(name, width), width,
                                 totals.requests - totals.denied, totals.denied,
                                 audit::bytes_text(totals.bytes_sent()), last.command)));
  }
}

void Board::draw_recent(std::vector<std::string>& lines, std::size_t rows) const {
  lines.push_back(painted(Colour::faint, "  LATEST"));
  const auto add = [&](const audit::Record& record) {
    lines.push_back(
        tinted(record,
               fmt::format("  {}  {:<5}  {:<4}  {}", audit::local_time_text(record.time).substr(11),
                           decision_of(record), status_text(record), request_text(record))));
  };
  const std::size_t open = std::min(open_records.size(), rows / 2);
  for (std::size_t i = 0; i < open; ++i) add(open_records[i]);
  for (std::size_t i = 0; i < std::min(recent_.size(), rows - open); ++i)
    add(recent_[(added_ - 1 - i) % most_recent]);
}

std::vector<std::string> Board::footer(std::size_t columns) const {
  std::vector<std::string> lines;
  for (const std::string& message : messages) add_wrapped(lines, Colour::yellow, message, columns);
  if (cursor_ && !destinations_.at(*cursor_).fix.empty()) {
    add_wrapped(lines, Colour::faint, "a and r allow: " + destinations_.at(*cursor_).fix, columns);
  }
  lines.push_back(
      painted(Colour::bold, "up/down select   a allow   r allow in live runs   d deny   q quit"));
  return lines;
}

std::vector<std::string> Board::draw(std::size_t rows, std::size_t columns) const {
  std::vector<std::string> lines{
      painted(Colour::bold,
              fmt::format("{}: {}, {}, {} denied, {} sent", project,
                          audit::counted(live_runs, "live run"),
                          audit::counted(totals_.requests + open_totals.requests, "request"),
                          totals_.denied,
                          audit::bytes_text(totals_.bytes_sent() + open_totals.bytes_sent()))),
      ""};
  draw_findings(lines, rows / 5);
  draw_question(lines, columns);
  draw_held(lines, rows / 8);
  const std::vector<std::string> bottom = footer(columns);
  const std::size_t body = rows - std::min(rows, bottom.size());
  const std::size_t room = body - std::min(body, lines.size() + 4);
  const std::size_t listed = std::clamp<std::size_t>(destinations_.size(), 1, room * 3 / 5 + 1);
  draw_destinations(lines, listed, columns);
  lines.emplace_back();
  draw_recent(lines, room - std::min(room, listed));
  lines.resize(body);
  lines.insert(lines.end(), bottom.begin(), bottom.end());
  lines.resize(rows);
  return lines;
}

}  // namespace devbox::cli
