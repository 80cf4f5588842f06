#include "cli/watch/held_panel.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "audit/show/units.hpp"
#include "cli/changes/held.hpp"
#include "cli/console.hpp"
#include "cli/watch/screen.hpp"
#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

std::string version_of(const HeldReview::Item& item) {
  const workspace::Proposal& proposal = item.proposal;
  return fmt::format("{} {} {} {} {}", proposal.is_conflict(), proposal.before().mode,
                     sys::sha256_hex(proposal.before().content), proposal.change().mode,
                     sys::sha256_hex(*proposal.change().content));
}

std::string line_of(const HeldReview::Item& item) {
  return fmt::format("{:<8} {}  {} ({}){}", item.kind(), item.name, item.proposal.reason(),
                     item.profile,
                     item.proposal.is_conflict() ? "; conflict: you have changed it since" : "");
}

/// The review's filter also admits what lies below the path.
HeldReview::Item& item_at(HeldReview& review, const sys::Path& path) {
  const auto found = std::ranges::find(review.items(), path, &HeldReview::Item::path);
  if (found == review.items().end()) throw sys::Error("that change is no longer held");
  return *found;
}

}  // namespace

void HeldPanel::follow(const config::Locations& locations) {
  projects_.try_emplace(locations.project, locations);
}

std::string HeldPanel::stamps() const {
  std::string text;
  for (const auto& [project, locations] : projects_) {
    for (const sys::Path& directory : sys::children_of(locations.project_state / "held"))
      text += std::to_string(workspace::Snapshot::glance(directory).changed.count());
  }
  return text;
}

std::string HeldPanel::refresh() {
  const Clock::time_point start = Clock::now();
  if (start < not_before_) return {};
  // A directory's time is coarse, and says nothing of the host's side of a change.
  if (std::exchange(stamps_, stamps()) == stamps_ && start < not_after_) return {};
  std::string failure;
  entries_.clear();
  for (const auto& [project, locations] : projects_) {
    try {
      HeldReview review(locations, {});
      const std::string place = projects_.size() > 1 ? "  in " + project.native() : "";
      for (auto item = review.items().rbegin(); item != review.items().rend(); ++item) {
        entries_.push_back(
            {{project, item->profile, item->path()}, line_of(*item) + place, version_of(*item)});
      }
    } catch (const sys::Error& error) {
      failure = fmt::format("cannot list the held changes: {}", error.what());
    }
  }
  // However many there are, most of the time stays free for the keys.
  not_before_ = Clock::now() + 4 * (Clock::now() - start);
  not_after_ = not_before_ + std::chrono::seconds(1);
  return failure;
}

std::vector<std::string> HeldPanel::summary() const {
  std::vector<std::string> lines;
  std::ranges::transform(entries_, std::back_inserter(lines), &Entry::line);
  return lines;
}

void HeldPanel::select(int rows) {
  auto at = shown_ ? std::ranges::find(entries_, shown_->entry.key, &Entry::key) : entries_.end();
  shown_.reset();
  if (entries_.empty()) return;
  const std::ptrdiff_t wanted = at == entries_.end() ? 0 : at - entries_.begin() + rows;
  at = entries_.begin() + std::clamp<std::ptrdiff_t>(wanted, 0, std::ssize(entries_) - 1);
  const Key& key = at->key;
  HeldReview review(projects_.at(key.project), {.profile = key.profile, .paths = {key.path}});
  const HeldReview::Item& item = item_at(review, key.path);
  at->version = version_of(item);
  shown_ = {*at, HeldReview::patch(item, workspace::Differ(key.project))};
  review.items().remove_if([&](const HeldReview::Item& other) { return &other != &item; });
  review.mark_seen();
}

void HeldPanel::scroll(int pages) {
  if (shown_ && (pages > 0 || shown_->page > 0)) shown_->page += pages;
}

void HeldPanel::accept() { decide(true); }

void HeldPanel::drop() { decide(false); }

/// Nothing is selected afterwards, so a key that repeats cannot decide the next change unseen.
void HeldPanel::decide(bool accepts) {
  if (!shown_) throw sys::Error("select a change first");
  const Key key = shown_->entry.key;
  HeldReview review(projects_.at(key.project), {.profile = key.profile, .paths = {key.path}});
  HeldReview::Item& item = item_at(review, key.path);
  if (version_of(item) != shown_->entry.version)
    throw sys::Error(item.name + " stays held: it has changed since this diff",
                     "press v to see it");
  if (accepts) {
    messages = review.accept(item);
  } else {
    review.drop(item);
  }
  messages.insert(messages.begin(), (accepts ? "accepted " : "dropped ") + item.name);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.key == key; });
  shown_.reset();
}

/// Long lines wrap: what the terminal clipped would be accepted unseen.
void HeldPanel::draw_patch(std::vector<std::string>& lines, std::size_t rows, std::size_t columns) {
  std::vector<std::pair<Colour, std::string_view>> parts;
  std::ranges::replace(shown_->patch, '\t', ' ');
  for (const std::string_view line : sys::split(shown_->patch, '\n')) {
    const Colour colour = line.starts_with('+')   ? Colour::green
                          : line.starts_with('-') ? Colour::red
                                                  : Colour::faint;
    for (const std::string_view part : wrapped(line, columns)) parts.emplace_back(colour, part);
  }
  const std::size_t pages = std::max<std::size_t>(1, (parts.size() + rows - 1) / rows);
  shown_->page = std::min(shown_->page, pages - 1);
  const auto listed = std::ranges::find(entries_, shown_->entry.key, &Entry::key);
  const char* state = listed == entries_.end() ? "; it is no longer held"
                      : listed->version != shown_->entry.version
                          ? "; it has changed since: press v to see it"
                          : "";
  lines.push_back(paint(STDOUT_FILENO, Colour::yellow,
                        fmt::format("page {} of {}{}", shown_->page + 1, pages, state)));
  const std::size_t first = shown_->page * rows;
  for (std::size_t at = first; at < std::min(parts.size(), first + rows); ++at)
    lines.push_back(paint(STDOUT_FILENO, parts[at].first, parts[at].second));
}

std::vector<std::string> HeldPanel::draw(std::size_t rows, std::size_t columns) {
  std::vector<std::string> bottom;
  for (const std::string& message : messages) {
    for (const std::string_view part : wrapped(message, columns))
      bottom.push_back(paint(STDOUT_FILENO, Colour::yellow, part));
  }
  bottom.push_back(paint(STDOUT_FILENO, Colour::bold,
                         "up/down select   space/b page   a accept   x drop   c back   q quit"));
  std::vector<std::string> lines{
      paint(STDOUT_FILENO, Colour::bold, audit::counted(entries_.size(), "held change"))};
  const auto selected =
      shown_ ? std::ranges::find(entries_, shown_->entry.key, &Entry::key) : entries_.end();
  const std::size_t listed = std::max<std::size_t>(1, rows / 4);
  const auto at =
      static_cast<std::size_t>(selected == entries_.end() ? 0 : selected - entries_.begin());
  const std::size_t first = at - std::min(at, listed - 1);
  for (std::size_t i = first; i < std::min(entries_.size(), first + listed); ++i) {
    const bool is_selected = selected != entries_.end() && i == at;
    lines.push_back(sys::printable((is_selected ? "> " : "  ") + entries_[i].line));
  }
  const std::size_t body = rows - std::min(rows, bottom.size());
  if (shown_ && body > lines.size() + 1) draw_patch(lines, body - lines.size() - 1, columns);
  lines.resize(body);
  lines.insert(lines.end(), bottom.begin(), bottom.end());
  lines.resize(rows);
  return lines;
}

}  // namespace devbox::cli
