#include "workspace/git/old_objects.hpp"

// The EVP interface loads OpenSSL's configuration and providers.
#define OPENSSL_SUPPRESS_DEPRECATED

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "sys/clock.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::workspace::git {
namespace {

using sys::Path;
using Id = std::vector<unsigned char>;

sys::Descriptor open_if_older(const Path& path, std::chrono::nanoseconds time) {
  // Once the clock is set back, what the sandbox writes looks that much older.
  time -= sys::clock_setback();
  sys::Descriptor file = sys::open_at(AT_FDCWD, path, O_RDONLY, sys::Links::refuse);
  struct stat status{};
  const bool older = ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                     std::chrono::seconds(status.st_ctim.tv_sec) +
                             std::chrono::nanoseconds(status.st_ctim.tv_nsec) <
                         time;
  return older ? std::move(file) : sys::Descriptor();
}

std::array<Id, 2> blob_ids(std::string_view content) {
  const std::string object = fmt::format("blob {}{}{}", content.size(), '\0', content);
  std::array<Id, 2> ids{Id(SHA_DIGEST_LENGTH), Id(SHA256_DIGEST_LENGTH)};
  SHA_CTX old;
  SHA1_Init(&old);
  SHA1_Update(&old, object.data(), object.size());
  SHA1_Final(ids[0].data(), &old);
  SHA256_CTX recent;
  SHA256_Init(&recent);
  SHA256_Update(&recent, object.data(), object.size());
  SHA256_Final(ids[1].data(), &recent);
  return ids;
}

/// What git stores for `content` when it converts line ends. Nothing unless each is CRLF.
std::optional<std::string> without_crlf(std::string_view content) {
  const auto lines = sys::split(content, '\n');
  if (lines.size() < 2) return std::nullopt;
  std::string stored;
  for (const std::string_view line : std::span(lines).first(lines.size() - 1)) {
    if (!line.ends_with('\r')) return std::nullopt;
    stored.append(line.substr(0, line.size() - 1)) += '\n';
  }
  return stored.append(lines.back());
}

std::string hex_of(const Id& id) { return fmt::format("{:02x}", fmt::join(id, "")); }

}  // namespace

bool is_blob(std::string_view id, std::string_view content) {
  const auto is_exactly = [&](std::string_view bytes) {
    return std::ranges::any_of(blob_ids(bytes), [&](const Id& own) { return hex_of(own) == id; });
  };
  if (is_exactly(content)) return true;
  const auto stored = without_crlf(content);
  return stored && is_exactly(*stored);
}

OldObjects::OldObjects(const Repository& repository, std::chrono::nanoseconds time,
                       AddedObjects* added)
    : directory_(repository.common / "objects"), time_(time), added_(added) {
  for (const Path& path : sys::children_of(directory_ / "pack")) {
    if (path.extension() != ".idx") continue;
    if (sys::Descriptor index = open_if_older(path, time)) packs_.push_back(std::move(index));
  }
}

void OldObjects::note_loose() {
  for (const Path& directory : sys::children_of(directory_)) {
    const std::string start = directory.filename();
    if (start.size() != 2) continue;
    for (const Path& file : sys::children_of(directory)) {
      if (open_if_older(file, time_)) loose_.insert(start + file.filename().native());
    }
  }
}

bool OldObjects::has_blob(std::string_view content) const {
  if (has_exactly(content, false)) return true;
  const auto stored = without_crlf(content);
  return stored && has_exactly(*stored, false);
}

bool OldObjects::stores_blob(std::string_view content) const {
  return has_exactly(content, true) ||
         has_exactly(without_crlf(content).value_or(std::string(content)), true);
}

bool OldObjects::has_exactly(std::string_view content, bool from_anyone) const {
  return std::ranges::any_of(blob_ids(content), [&](const Id& id) {
    return stores(id) && (from_anyone || added_ == nullptr || !added_->has(key_of_id(id.data())));
  });
}

bool OldObjects::is_trusted(const sys::Descriptor& index) const {
  return added_ == nullptr || !added_->distrusts(index.get());
}

bool OldObjects::stores(const Id& id) const {
  const std::string hex = hex_of(id);
  return loose_.contains(hex) ||
         open_if_older(directory_ / hex.substr(0, 2) / hex.substr(2), time_) ||
         std::ranges::any_of(packs_, [&](const sys::Descriptor& pack) {
           return PackIndex(pack.get()).holds(id) && is_trusted(pack);
         });
}

bool OldObjects::stores_loose(const Path& path) const {
  const std::string hex = path.parent_path().filename().native() + path.filename().native();
  if ((hex.size() != 40 && hex.size() != 64) ||
      hex.find_first_not_of("0123456789abcdef") != hex.npos)
    return false;
  Id id(hex.size() / 2);
  for (std::size_t i = 0; i < id.size(); ++i)
    std::from_chars(hex.data() + 2 * i, hex.data() + 2 * i + 2, id[i], 16);
  return stores(id);
}

void OldObjects::for_each(const KeyVisitor& visit) const {
  for (const std::string& hex : loose_) {
    if (const auto key = key_of_loose(std::string_view(hex).substr(2))) visit(*key);
  }
  for (const sys::Descriptor& pack : packs_) {
    if (is_trusted(pack)) PackIndex(pack.get()).for_each(visit);
  }
}

}  // namespace devbox::workspace::git
