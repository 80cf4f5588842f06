#include "config/agents/tree.hpp"

#include <algorithm>

#include "sys/text.hpp"

namespace devbox::config {
namespace {

bool is_object(const Json* value) { return value != nullptr && value->kind == Json::Kind::object; }

bool is_same(const Json* left, const Json* right) {
  return left == nullptr || right == nullptr ? left == right : left->dump() == right->dump();
}

void merge_members(Json& ours, const Json& base, const Json& theirs, const KeySet& renewed,
                   Keys& keys) {
  static const Json nothing{Json::Kind::object};
  Keys names;
  for (const Json* side : std::initializer_list<const Json*>{&theirs, &base, &ours}) {
    for (const Json& member : side->items) {
      keys.push_back(member.name);
      const bool matters = side != &ours || renewed.leads_through(keys);
      if (matters && std::ranges::count(names, member.name) == 0) names.push_back(member.name);
      keys.pop_back();
    }
  }
  for (const std::string& name : names) {
    keys.push_back(name);
    Json* own = find_member(ours, name);
    const Json* before = base.find(name);
    const Json* now = theirs.find(name);
    const bool forced = renewed.names(keys);
    if (!forced && is_object(own) && (now == nullptr || is_object(now))) {
      merge_members(*own, is_object(before) ? *before : nothing, now != nullptr ? *now : nothing,
                    renewed, keys);
      if (now == nullptr && own->items.empty()) remove_member(ours, name);
    } else if (own == nullptr) {
      if (now != nullptr) ours.items.push_back(*now);
    } else if (renewed.leads_through(keys) || !is_same(before, now)) {
      if (now != nullptr) *own = *now;
      if (now == nullptr) remove_member(ours, name);
    }
    keys.pop_back();
  }
}

}  // namespace

KeySet::KeySet(std::string_view patterns, const Locations& locations)
    : project_(locations.project), directory_(locations.directory) {
  for (const std::string_view pattern : sys::split(patterns, ' ')) {
    const auto names = sys::split(pattern, '/');
    if (!pattern.empty()) patterns_.emplace_back(names.begin(), names.end());
  }
}

bool KeySet::agrees(const Keys& pattern, std::span<const std::string> keys) const {
  for (std::size_t at = 0; at < std::min(pattern.size(), keys.size()); ++at) {
    const std::string& wanted = pattern[at];
    if (wanted == "*" || wanted == keys[at]) continue;
    if (!wanted.starts_with('$')) return false;
    const bool is_here = keys[at] == project_ || keys[at] == directory_;
    if (is_here != (wanted == "$PROJECT")) return false;
  }
  return true;
}

bool KeySet::names(std::span<const std::string> keys) const {
  return std::ranges::any_of(
      patterns_, [&](const Keys& one) { return one.size() == keys.size() && agrees(one, keys); });
}

bool KeySet::covers(std::span<const std::string> keys) const {
  return std::ranges::any_of(
      patterns_, [&](const Keys& one) { return one.size() <= keys.size() && agrees(one, keys); });
}

bool KeySet::leads_through(std::span<const std::string> keys) const {
  return std::ranges::any_of(
      patterns_, [&](const Keys& one) { return one.size() >= keys.size() && agrees(one, keys); });
}

Json* find_member(Json& object, std::string_view name) {
  const auto found = std::ranges::find(object.items, name, &Json::name);
  return is_object(&object) && found != object.items.end() ? &*found : nullptr;
}

Json& ensure_member(Json& object, std::string_view name, Json::Kind kind) {
  Json* member = find_member(object, name);
  if (member == nullptr) member = &object.items.emplace_back();
  if (member->kind != kind) *member = {.kind = kind, .name = std::string(name)};
  return *member;
}

void remove_member(Json& object, std::string_view name) {
  std::erase_if(object.items, [&](const Json& member) { return member.name == name; });
}

std::string text_of(const Json& object, std::string_view name) {
  const Json* member = object.find(name);
  return member != nullptr && member->kind != Json::Kind::null ? member->text : "";
}

std::vector<std::string> words_of(const Json& object, std::string_view name) {
  const std::string text = text_of(object, name);
  if (text.empty()) return {};
  const auto words = sys::split(text, ' ');
  return {words.begin(), words.end()};
}

void for_each_string(Json& value, const std::function<void(std::string&)>& visit) {
  if (value.kind == Json::Kind::string) visit(value.text);
  for (Json& item : value.items) for_each_string(item, visit);
}

void merge_changes(Json& ours, const Json& base, const Json& theirs, const KeySet& renewed) {
  Keys keys;
  merge_members(ours, base, theirs, renewed, keys);
}

}  // namespace devbox::config
