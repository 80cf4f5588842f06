#include "workspace/direct/ledger.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "sys/fields.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::workspace::direct {
namespace {

using sys::Path;

constexpr std::string_view format = "devbox ledger 1";
/// The format has room for more than a sweep needs: one field at its start, and these for each
/// file.
constexpr int unused_fields = 5;

Path lock_of(Path file) { return file.replace_extension(".lock"); }

sys::Descriptor open_lock(const Path& file) {
  return sys::open_at(AT_FDCWD, lock_of(file), O_RDONLY | O_CREAT, sys::Links::follow, 0600);
}

}  // namespace

std::string Ledger::encode() const {
  sys::FieldWriter writer;
  writer.text(format).number(started.count()).number(0).number(trees.size());
  for (const Path& tree : trees) writer.text(tree.native());
  for (const auto& [path, file] : files) {
    writer.text(path.native());
    for (int i = 0; i < unused_fields; ++i) writer.text("");
    writer.number(file.mode).number(file.whole).text(file.identity).text(file.content);
  }
  return writer.bytes;
}

std::optional<Ledger> Ledger::decode(std::string_view bytes) {
  sys::FieldReader reader{bytes};
  if (reader.text() != format) return std::nullopt;
  Ledger ledger{std::chrono::nanoseconds(reader.number())};
  reader.text();
  for (auto count = reader.number(); count > 0 && !reader.damaged; --count)
    ledger.trees.emplace_back(reader.text());
  while (reader.has_more()) {
    Snapshot& file = ledger.files[reader.text()];
    for (int i = 0; i < unused_fields; ++i) reader.text();
    file.mode = static_cast<mode_t>(reader.number());
    file.whole = reader.number() != 0;
    file.identity = reader.text();
    file.content = reader.text();
  }
  return reader.damaged ? std::nullopt : std::optional(std::move(ledger));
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
