#include "config/user_setup.hpp"

#include <algorithm>

#include "sys/error.hpp"

namespace devbox::config {
namespace {

using State = UserSetup::Item::State;

std::string cause_of(const UserSetup::Item& item) {
  const char* verdict = item.state == State::blocking
                            ? " is a safety setting that cannot come along: "
                            : " does not come along: ";
  return item.what + verdict + item.detail;
}

}  // namespace

void UserSetup::carried(std::string what, std::string how) {
  add({State::carried, std::move(what), std::move(how)});
}

void UserSetup::missing(std::string what, std::string why, std::string fix) {
  add({State::missing, std::move(what), std::move(why), std::move(fix)});
}

void UserSetup::blocking(std::string what, std::string why, std::string fix) {
  add({State::blocking, std::move(what), std::move(why), std::move(fix)});
}

void UserSetup::lost(bool guards, std::string what, std::string why, std::string fix) {
  add({guards ? State::blocking : State::missing, std::move(what), std::move(why), std::move(fix)});
}

void UserSetup::add(Item item) {
  // A clone's settings can have any number of pieces, and nobody reads so many lines.
  constexpr std::size_t most = 1000;
  if (items_.size() >= most && item.state != State::blocking) return;
  if (items_.size() >= 2 * most) return;
  if (std::ranges::find(items_, item) == items_.end()) items_.push_back(std::move(item));
}

std::vector<std::string> UserSetup::notices() const {
  std::vector<std::string> lines;
  for (const Item& item : items_) {
    if (item.state == State::carried) continue;
    lines.push_back(cause_of(item) + (item.fix.empty() ? "" : "; " + item.fix));
  }
  return lines;
}

void UserSetup::check() const {
  const auto found = std::ranges::find(items_, State::blocking, &Item::state);
  if (found != items_.end()) throw sys::Error(cause_of(*found), found->fix);
}

}  // namespace devbox::config
