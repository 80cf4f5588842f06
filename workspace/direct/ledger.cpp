#include "workspace/direct/ledger.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/fields.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::workspace::direct {
namespace {

using sys::Path;

constexpr std::string_view format = "devbox ledger 3";
constexpr std::string_view second_format = "devbox ledger 2";
constexpr std::string_view first_format = "devbox ledger 1";

Path lock_of(Path file) { return file.replace_extension(".lock"); }

sys::Descriptor open_lock(const Path& file) {
  return sys::open_at(AT_FDCWD, lock_of(file), O_RDONLY | O_CREAT, sys::Links::follow, 0600);
}

bool is_locked(const Path& file) {
  const auto lock = sys::open_at(AT_FDCWD, lock_of(file), O_RDONLY, sys::Links::follow);
  return lock && ::flock(lock.get(), LOCK_SH | LOCK_NB) < 0;
}

}  // namespace

std::string Ledger::encode() const {
  sys::FieldWriter writer;
  writer.text(format).number(started.count()).text(profile).number(grants.size());
  for (const Grant& grant : grants)
    writer.text(grant.path.native()).number(grant.writable).number(grant.records);
  writer.text(objects.value_or("")).number(masked.size());
  for (const auto& [identity, path] : masked) writer.text(identity).text(path.native());
  for (const auto& [path, file] : files) {
    writer.text(path.native()).number(file.mode).number(file.whole);
    writer.text(file.identity).text(file.content);
  }
  return writer.bytes;
}

std::optional<Ledger> Ledger::decode(std::string_view bytes) {
  sys::FieldReader reader{bytes};
  const std::string_view heading = reader.text();
  if (heading != format && heading != second_format && heading != first_format) return std::nullopt;
  const bool first = heading == first_format;
  Ledger ledger{.started = std::chrono::nanoseconds(reader.number()), .partial = first};
  if (const std::string_view profile = reader.text(); !first) ledger.profile = profile;
  for (auto count = reader.number(); count > 0 && !reader.damaged; --count) {
    ledger.grants.push_back(
        {reader.text(), first || reader.number() != 0, !first && reader.number() != 0});
  }
  if (heading == format) ledger.objects = reader.text();
  for (auto count = first ? 0 : reader.number(); count > 0 && !reader.damaged; --count) {
    Path& path = ledger.masked[std::string(reader.text())];
    path = reader.text();
  }
  while (reader.has_more()) {
    Snapshot& file = ledger.files[reader.text()];
    for (int unused = first ? 5 : 0; unused > 0; --unused) reader.text();
    file.mode = static_cast<mode_t>(reader.number());
    file.whole = reader.number() != 0;
    file.identity = reader.text();
    file.content = reader.text();
  }
  return reader.damaged ? std::nullopt : std::optional(std::move(ledger));
}

std::vector<Ledger> Ledger::of_other_runs(const Plan& plan) {
  std::vector<Ledger> found;
  for (const Path& state : sys::children_of(plan.state.parent_path())) {
    for (const Path& file : sys::children_of(state / "ledgers")) {
      auto other = file.extension() == ".ledger" ? decode(read_own_file(file)) : std::nullopt;
      if (!other || other->partial) continue;
      const auto is_shared = [&](const Grant& grant) {
        return plan.is_writable(grant.path) && other->is_writable(grant.path);
      };
      if ((std::ranges::any_of(plan.grants, is_shared) ||
           std::ranges::any_of(other->grants, is_shared)) &&
          is_locked(file)) {
        found.push_back(*std::move(other));
      }
    }
  }
  return found;
}

bool Ledger::is_writable(const Path& path) const {
  return Plan{.grants = grants}.is_writable(path);
}

LedgerFile LedgerFile::create(const Path& state, const std::string& run) {
  sys::make_private_directories(state / "ledgers");
  LedgerFile file{state / "ledgers" / (run + ".ledger")};
  file.lock = open_lock(file.path);
  if (!file.lock || ::flock(file.lock.get(), LOCK_EX) < 0)
    sys::throw_errno("cannot lock " + lock_of(file.path).native());
  return file;
}

std::vector<LedgerFile> LedgerFile::abandoned(const Path& state) {
  std::vector<LedgerFile> found;
  for (const Path& path : sys::children_of(state / "ledgers")) {
    if (path.extension() != ".ledger") continue;
    LedgerFile file{path, open_lock(path)};
    if (::flock(file.lock.get(), LOCK_EX | LOCK_NB) == 0) found.push_back(std::move(file));
  }
  return found;
}

void LedgerFile::remove() const {
  ::unlink(path.c_str());
  ::unlink(lock_of(path).c_str());
}

}  // namespace devbox::workspace::direct
