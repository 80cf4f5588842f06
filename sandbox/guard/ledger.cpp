#include "sandbox/guard/ledger.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "sys/fields.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

constexpr std::string_view format = "devbox ledger 1";

Path lock_of(Path file) { return file.replace_extension(".lock"); }

sys::Descriptor open_lock(const Path& file) {
  return sys::open_at(AT_FDCWD, lock_of(file), O_RDONLY | O_CREAT, sys::Links::follow, 0600);
}

}  // namespace

std::string Ledger::encode() const {
  sys::FieldWriter writer;
  writer.text(format).number(started.count()).number(nested).number(trees.size());
  for (const Path& tree : trees) writer.text(tree.native());
  for (const auto& [path, kept] : files) {
    writer.text(path.native()).number(static_cast<unsigned>(kept.role));
    writer.text(kept.git_directory.native());
    writer.number(kept.loose).number(kept.from_launch).number(kept.tracked);
    const Snapshot& file = kept.accepted;
    writer.number(file.mode).number(file.whole).text(file.identity).text(file.content);
  }
  return writer.bytes;
}

std::optional<Ledger> Ledger::decode(std::string_view bytes) {
  sys::FieldReader reader{bytes};
  if (reader.text() != format) return std::nullopt;
  Ledger ledger;
  ledger.started = std::chrono::nanoseconds(reader.number());
  ledger.nested = reader.number() != 0;
  for (auto count = reader.number(); count > 0 && !reader.damaged; --count) {
    ledger.trees.emplace_back(reader.text());
  }
  while (reader.has_more()) {
    Kept& kept = ledger.files[reader.text()];
    kept.role = static_cast<Role>(reader.number());
    kept.git_directory = reader.text();
    for (bool* flag : {&kept.loose, &kept.from_launch, &kept.tracked}) *flag = reader.number() != 0;
    kept.accepted.mode = static_cast<mode_t>(reader.number());
    kept.accepted.whole = reader.number() != 0;
    kept.accepted.identity = reader.text();
    kept.accepted.content = reader.text();
  }
  return reader.damaged ? std::nullopt : std::optional(std::move(ledger));
}

Ledgers::Ledgers(const Path& directory, const std::string& run)
    : file_(directory / (run + ".ledger")) {
  sys::make_private_directories(directory);
}

std::vector<Ledgers::Other> Ledgers::others() const {
  std::vector<Other> found;
  for (const Path& file : sys::children_of(file_.parent_path())) {
    if (file.extension() != ".ledger" || file == file_) continue;
    sys::Descriptor lock = open_lock(file);
    const bool running = ::flock(lock.get(), LOCK_EX | LOCK_NB) < 0;
    if (auto ledger = Ledger::decode(read_own_file(file))) {
      found.push_back({file, std::move(*ledger), running, std::move(lock)});
    } else if (!sys::is_present(file)) {
      discard(file);
    }
  }
  return found;
}

bool Ledgers::any_other(const Path& path, const Test& test) const {
  const Path directory = file_.parent_path();
  for (const Path& project : sys::children_of(directory.parent_path().parent_path())) {
    for (const Path& file : sys::children_of(project / directory.filename())) {
      if (file.extension() != ".ledger" || file == file_) continue;
      const auto ledger = Ledger::decode(read_own_file(file));
      if (!ledger || (sys::is_within_any(path, ledger->trees) && test(*ledger))) return true;
    }
  }
  return false;
}

void Ledgers::save(const Ledger& ledger) {
  if (!lock_) {
    lock_ = open_lock(file_);
    if (!lock_ || ::flock(lock_.get(), LOCK_EX) < 0)
      sys::throw_errno("cannot lock " + lock_of(file_).native());
  }
  std::string bytes = ledger.encode();
  if (bytes == saved_) return;
  write_own_file(file_, bytes);
  saved_ = std::move(bytes);
}

void Ledgers::discard(const Path& file) const {
  const Path& chosen = file.empty() ? file_ : file;
  ::unlink(chosen.c_str());
  ::unlink(lock_of(chosen).c_str());
}

}  // namespace devbox::sandbox
