#include "sandbox/git/contents.hpp"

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

#include "config/limits.hpp"
#include "sandbox/git/config.hpp"
#include "sys/clock.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"

namespace devbox::sandbox::git {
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

std::string bare_settings(const Repository& repository) {
  const auto config = parse_config(read_plain(repository.common / "config").value_or(""));
  const bool sha256 = config && last_value(*config, "extensions.objectformat") == "sha256";
  return sha256 ? "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n" : "";
}

}  // namespace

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

Index::Index(Repository repository, std::vector<Path> writable)
    : repository_(std::move(repository)), writable_(std::move(writable)) {
  try {
    bytes_ = sys::read_file(repository_.directory / "index", config::limits::git_answer_bytes,
                            sys::Links::refuse)
                 .value_or("");
  } catch (const sys::Error&) {
    return;
  }
  // Version 4 shortens names, and a split index keeps most in another file (gitformat-index(5)).
  for (const Path& file : sys::children_of(repository_.directory)) {
    if (file.filename().native().starts_with("sharedindex.")) shared_indexes_.push_back(file);
  }
  names_are_whole_ = shared_indexes_.empty() && (bytes_.size() < 8 || bytes_[7] < 4);
}

bool Index::may_track(const std::string& name) const {
  if (!names_are_whole_) return true;
  // A name ends in NUL, and follows its own length or the last byte of the extended flags.
  const std::string ended = name + '\0';
  for (auto at = bytes_.find(ended, 1); at != std::string::npos; at = bytes_.find(ended, at + 1)) {
    if (bytes_[at - 1] == static_cast<char>(name.size()) || bytes_[at - 1] == '\0') return true;
  }
  return false;
}

bool Index::tracks(const std::string& name) const {
  return names_are_whole_ ? may_track(name) : !contents({name}).empty();
}

bool Index::tracks_below(const std::string& directory) const {
  if (names_are_whole_) return bytes_.find(directory + '/') != std::string::npos;
  return !ask_git({"--literal-pathspecs", "ls-files", "--", directory}, {}).value_or("").empty();
}

std::optional<std::string> Index::ask_git(const std::vector<std::string>& arguments,
                                          std::string_view input,
                                          const std::vector<std::string>& layout) const {
  const auto bwrap = sys::find_host_program("bwrap", writable_);
  const auto git = sys::find_host_program("git", writable_);
  if (!bwrap || !git) return {};
  // git gets a repository of devbox's making, with nothing of the real one but its index and
  // objects. The real settings could name a program, which would find no mask here.
  const std::array files{sys::memory_file(input), sys::memory_file("ref: refs/heads/none\n"),
                         sys::memory_file(bare_settings(repository_)), sys::memory_file(bytes_)};
  sys::Spawn call{.program = *bwrap,
                  .arguments = {"bwrap", "--unshare-all", "--die-with-parent", "--new-session",
                                "--cap-drop", "ALL", "--dev", "/dev", "--dir", "/git/refs"},
                  .environment = {"GIT_ALLOW_PROTOCOL=none"},
                  .descriptors = {files[0].get(), -1, -1}};
  const auto add = [&](std::initializer_list<std::string> words) {
    call.arguments.insert(call.arguments.end(), words);
  };
  for (const char* name : {"/git/HEAD", "/git/config", "/git/index"}) {
    add({"--file", std::to_string(call.descriptors.size()), name});
    call.descriptors.push_back(files[call.descriptors.size() - 2].get());
  }
  for (const Path& path : {Path("/usr"), Path("/lib"), Path("/lib64"), Path("/nix/store"),
                           Path("/gnu/store"), git->parent_path().parent_path() / "lib", *git}) {
    add({"--ro-bind-try", path, path});
  }
  std::vector<Path> parts = shared_indexes_;
  parts.push_back(repository_.common / "objects");
  for (const Path& part : parts) {
    if (sys::ResolvedPath::of(part).links.empty())
      add({"--ro-bind-try", part, "/git" / part.filename()});
  }
  call.arguments.insert(call.arguments.end(), layout.begin(), layout.end());
  add({"--", *git, "--git-dir", "/git", "--work-tree", "/"});
  call.arguments.insert(call.arguments.end(), arguments.begin(), arguments.end());
  try {
    sys::Captured result =
        sys::capture(call, config::limits::git_answer_time, config::limits::git_answer_bytes);
    if (result.status != 0 && result.output.empty()) return {};
    return std::move(result.output);
  } catch (const sys::Error&) {
    return {};
  }
}

std::map<std::string, std::string> Index::contents(const std::vector<std::string>& names) const {
  std::vector<std::string> asked;
  std::string questions;
  for (const std::string& name : names) {
    if (name.find_first_of("\r\n") != std::string::npos || !may_track(name)) continue;
    asked.push_back(name);
    questions += ":0:" + name + '\n';
  }
  if (asked.empty()) return {};
  const std::string answers =
      ask_git({"cat-file", "--batch=%(objectsize)"}, questions).value_or("");
  std::map<std::string, std::string> found;
  std::size_t at = 0;
  for (const std::string& name : asked) {
    const std::size_t end = answers.find('\n', at);
    if (end == std::string::npos) break;
    const auto size = sys::parse_number(std::string_view(answers).substr(at, end - at));
    at = end + 1;
    if (!size) continue;
    if (*size >= answers.size() - at) break;
    found[name] = answers.substr(at, *size);
    at += *size + 1;
  }
  return found;
}

std::vector<std::string> Index::names() const {
  const std::string list = ask_git({"ls-files", "-z"}, {}).value_or("");
  const auto parts = sys::split(list, '\0');
  return {parts.begin(), parts.end() - 1};
}

bool Index::replace(std::string_view bytes) const {
  const auto open = [](int base, const Path& path, int flags) {
    return sys::open_at(base, path, flags, sys::Links::refuse, (flags & O_CREAT) != 0 ? 0600 : 0);
  };
  const sys::Descriptor directory = open(AT_FDCWD, repository_.directory, O_PATH);
  const sys::Descriptor lock = open(directory.get(), "index.lock", O_WRONLY | O_CREAT | O_EXCL);
  if (!lock) return false;
  const sys::Descriptor old = open(directory.get(), "index", O_RDONLY);
  struct stat status{};
  bool done = ::fstat(old.get(), &status) == 0 && sys::read_all(old.get(), bytes_.size()) == bytes_;
  // git distrusts the entries that are as new as the index, and must go on doing so.
  const std::array times{status.st_atim, status.st_mtim};
  done = done && sys::write_all(lock.get(), bytes) &&
         ::fchmod(lock.get(), status.st_mode & DEFFILEMODE) == 0 &&
         ::futimens(lock.get(), times.data()) == 0 &&
         ::renameat(directory.get(), "index.lock", directory.get(), "index") == 0;
  if (!done) ::unlinkat(directory.get(), "index.lock", 0);
  return done;
}

bool Index::mark(const Marking& marking) const try {
  const Path& scratch = marking.scratch;
  sys::make_private_directories(scratch);
  sys::replace_file(scratch / "index", bytes_, 0600, sys::Links::follow);
  // git works on a copy, the only thing that it can write.
  std::vector<std::string> layout = {"--unshare-user",
                                     "--uid",
                                     std::to_string(marking.user),
                                     "--gid",
                                     std::to_string(marking.group),
                                     "--bind",
                                     scratch,
                                     "/scratch",
                                     "--setenv",
                                     "GIT_INDEX_FILE",
                                     "/scratch/index"};
  std::vector<std::string> steps = {"update-index", "--no-split-index", "--no-skip-worktree"};
  for (const auto& [name, file] : marking.shown) {
    layout.insert(layout.end(), {"--ro-bind", file, '/' + name});
    steps.push_back("./" + name);
  }
  if (!marking.shown.empty())
    steps.insert(steps.end(), {"-q", "--ignore-missing", "--unmerged", "--really-refresh"});
  if (marking.skipped) steps.emplace_back("--skip-worktree");
  // A sparse checkout takes `skip-worktree` off a file that is present (git-sparse-checkout(1)).
  // git sets one kind of mark for each path that it reads, and the second kind wins.
  if (is_sparse(repository_)) {
    for (const std::string& name : marking.names) steps.push_back("./" + name);
    steps.emplace_back(marking.skipped ? "--assume-unchanged" : "--no-assume-unchanged");
  }
  steps.insert(steps.end(), {"-z", "--stdin"});
  std::string list;
  for (const std::string& name : marking.names) list += name + '\0';
  const auto answer = ask_git(steps, list, layout);
  const auto bytes =
      sys::read_file(scratch / "index", config::limits::git_answer_bytes, sys::Links::refuse);
  sys::remove_tree(scratch);
  const std::lock_guard turn(*marking.turn);
  return answer && bytes && (bytes == bytes_ || (!marking.must_wait() && replace(*bytes)));
} catch (const sys::Error&) {
  return false;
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
    const std::string hex = fmt::format("{:02x}", fmt::join(id, ""));
    return loose_.contains(hex) ||
           open_if_older(directory_ / hex.substr(0, 2) / hex.substr(2), time_) ||
           std::any_of(packs_.begin(), packs_.end(),
                       [&](const sys::Descriptor& pack) { return pack_holds(pack.get(), id); });
  });
}

}  // namespace devbox::sandbox::git
