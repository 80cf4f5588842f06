#include "workspace/git/old_objects.hpp"

// The EVP interface loads OpenSSL's configuration and providers.
#define OPENSSL_SUPPRESS_DEPRECATED

#include <endian.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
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

/// A pack's index is a header, 256 running counts and the sorted ids (gitformat-pack(5)).
bool pack_holds(int index, const Id& id) {
  constexpr off_t ids_start = 8 + 256 * 4;
  std::uint32_t count = 0;
  if (::pread(index, &count, sizeof count, ids_start - 4) != sizeof count) return false;
  Id probe(id.size());
  const auto size = static_cast<off_t>(id.size());
  for (off_t low = 0, high = be32toh(count); low < high;) {
    const off_t middle = (low + high) / 2;
    if (::pread(index, probe.data(), probe.size(), ids_start + middle * size) != size) return false;
    if (probe == id) return true;
    if (probe < id) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return false;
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

OldObjects::OldObjects(const Repository& repository, std::chrono::nanoseconds time)
    : directory_(repository.common / "objects"), time_(time) {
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
  if (has_exactly(content)) return true;
  const auto stored = without_crlf(content);
  return stored && has_exactly(*stored);
}

bool OldObjects::has_exactly(std::string_view content) const {
  const auto ids = blob_ids(content);
  return std::any_of(ids.begin(), ids.end(), [&](const Id& id) {
    const std::string hex = hex_of(id);
    return loose_.contains(hex) ||
           open_if_older(directory_ / hex.substr(0, 2) / hex.substr(2), time_) ||
           std::any_of(packs_.begin(), packs_.end(),
                       [&](const sys::Descriptor& pack) { return pack_holds(pack.get(), id); });
  });
}

}  // namespace devbox::workspace::git
