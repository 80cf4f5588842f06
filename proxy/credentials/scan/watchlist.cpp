#include "proxy/credentials/scan/watchlist.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/limits.hpp"
#include "proxy/credentials/scan/matcher.hpp"
#include "proxy/credentials/stand_in.hpp"
#include "sys/error.hpp"

namespace devbox::proxy::credentials {
namespace {

Failure leak(std::string_view name) {
  return {403, "secret_leak", fmt::format("the request holds the secret {}", name),
          "to use a secret with a host, bind it to that host under \"secrets\" in the policy; a "
          "value that is no secret may leave once it stands in a committed file"};
}

}  // namespace

Watchlist::Watchlist() = default;
Watchlist::~Watchlist() = default;

void Watchlist::add(std::string name, std::string_view value, std::string_view stand_in) {
  if (value.size() < config::limits::shortest_secret_bytes) return;
  // The stand-in has the public prefix too, and must pass.
  const std::size_t kept = public_prefix(value);
  value.remove_prefix(kept);
  const bool has_stand_in = !stand_in.empty();
  // Only tokens are added again, and few values have a stand-in.
  if (has_stand_in && std::any_of(entries_.begin(), entries_.end(), [&](const Entry& entry) {
        return entry.has_stand_in && entry.value == value;
      })) {
    return;
  }
  std::string substitute =
      has_stand_in ? std::string(stand_in.substr(kept)) : std::string(value.size(), 'X');
  entries_.push_back({std::move(name), std::string(value), std::move(substitute), has_stand_in});
  alphabet_.add(value);
  if (has_stand_in) scrubbed_alphabet_.add(value);
  matcher_.reset();
}

const Matcher& Watchlist::matcher() {
  if (matcher_) return *matcher_;
  std::vector<Form> forms;
  entry_of_form_.clear();
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    for (Form& form : forms_of(entries_[index].value, entries_[index].substitute)) {
      forms.push_back(std::move(form));
      entry_of_form_.push_back(index);
    }
  }
  matcher_ = std::make_unique<Matcher>(std::move(forms));
  return *matcher_;
}

bool Watchlist::is_tracked(const Entry& entry) try {
  if (const TrackedFiles files = std::exchange(tracked_files_, nullptr)) {
    files([&](std::string_view content) {
      for (const Matcher::Match& match : matcher().find(content)) {
        // One piece of several proves nothing: two keys of one kind may begin alike.
        Entry& found = entries_[entry_of_form_[match.form]];
        const std::size_t start =
            match.place.start - std::min(match.place.start, found.value.size());
        const std::string_view around = content.substr(start, 2 * found.value.size());
        found.tracked |=
            found.value.size() <= piece_bytes || around.find(found.value) != std::string_view::npos;
      }
    });
  }
  return entry.tracked;
} catch (const std::runtime_error&) {
  // The sandbox can break the repository. What was not found until then stays guarded.
  return entry.tracked;
}

Result<std::string> Watchlist::treat(std::span<char> traffic, Treatment treatment, bool more) try {
  std::string name;
  if (empty() || traffic.size() < config::limits::shortest_secret_bytes) return name;
  for (const Matcher::Match& match : matcher().find({traffic.data(), traffic.size()})) {
    const Entry& entry = entries_[entry_of_form_[match.form]];
    if (treatment == Treatment::scrub ? !entry.has_stand_in : is_tracked(entry)) continue;
    if (treatment == Treatment::stop) return leak(entry.name);
    const Form& form = matcher_->form(match.form);
    if (more && form.after.mask != 0 && match.place.end == traffic.size()) continue;
    form.overwrite(traffic, match.place);
    name = entry.name;
  }
  return name;
} catch (const sys::Error& error) {
  return Failure{503, "guard_failed", error.what(), error.remedy()};
}

std::optional<Failure> Watchlist::check(std::string_view text) {
  std::string copy(text);
  auto result = treat(copy, Treatment::stop);
  if (auto* failure = std::get_if<Failure>(&result)) return std::move(*failure);
  return std::nullopt;
}

std::optional<Failure> Watchlist::check_name(std::string_view name) {
  if (auto failure = check(name)) return failure;
  std::string joined(name);
  std::erase(joined, '.');
  return check(joined);
}

std::shared_ptr<void> Watchlist::reserve_memory() const {
  const auto holders = static_cast<std::size_t>(reservations_.use_count());
  return holders <= config::limits::costly_bodies ? reservations_ : nullptr;
}

void Watchlist::censor(std::string& text) try {
  if (empty() || text.size() < config::limits::shortest_secret_bytes) return;
  // Dots become line breaks, which the matcher reads across.
  std::string labels = text;
  std::replace(labels.begin(), labels.end(), '.', '\n');
  std::vector<Matcher::Match> matches = matcher().find(text);
  if (labels != text) {
    for (const Matcher::Match& match : matcher().find(labels)) matches.push_back(match);
  }
  for (const auto& [form, place] : matches) {
    text.replace(place.start, place.end - place.start, place.end - place.start, '*');
  }
} catch (const sys::Error&) {
  text = "(withheld: it could not be searched for secrets)";
}

}  // namespace devbox::proxy::credentials
