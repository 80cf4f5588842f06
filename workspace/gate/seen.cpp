#include "workspace/gate/seen.hpp"

#include "sys/digest.hpp"

namespace devbox::workspace {
namespace {

std::string key_of(const std::string& profile, const Change& change) {
  return profile + change.path.native();
}

std::string digest_of(const Change& change) {
  return std::to_string(change.mode) + ' ' + sys::sha256_hex(*change.content);
}

}  // namespace

std::string SeenChanges::version_of(const std::string& profile, const Change& change) const {
  const std::string* digest = journal_.find(key_of(profile, change));
  return digest != nullptr ? *digest : "";
}

void SeenChanges::note(const std::string& profile, const Change& change) {
  journal_.set(change.run, "seen");
  journal_.set(key_of(profile, change), digest_of(change));
}

void SeenChanges::note_unseen(const std::string& profile, const Change& change) {
  if (version_of(profile, change).empty() && !has_changed(profile, change))
    journal_.set(key_of(profile, change), digest_of(change));
}

void SeenChanges::forget(const std::string& profile, const Change& change) {
  if (!version_of(profile, change).empty()) journal_.set(key_of(profile, change), "");
}

bool SeenChanges::has_changed(const std::string& profile, const Change& change) const {
  const std::string version = version_of(profile, change);
  return version.empty() ? journal_.find(change.run) != nullptr : version != digest_of(change);
}

}  // namespace devbox::workspace
