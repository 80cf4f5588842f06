#include "workspace/fork/store.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "config/limits.hpp"
#include "config/locations.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"
#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace::fork {
namespace {

using sys::Path;

constexpr std::string_view heading = "devbox fork 1";
constexpr std::array<std::string_view, 4> kind_names = {"project", "repository", "home", "records"};
constexpr std::string_view removed_prefix = ".removed-";

/// Unlike flock(2), these locks can be tested without being taken.
struct flock whole_file() { return {.l_type = F_WRLCK, .l_whence = SEEK_SET}; }

sys::Descriptor try_lock(const Path& directory) {
  sys::Descriptor file =
      sys::open_at(AT_FDCWD, directory / "lock", O_RDWR | O_CREAT, sys::Links::refuse, 0600);
  struct flock range = whole_file();
  if (file && ::fcntl(file.get(), F_OFD_SETLK, &range) < 0) file.reset();
  return file;
}

void sort_layers(std::vector<Layer>& layers) {
  std::stable_sort(layers.begin(), layers.end(),
                   [](const Layer& left, const Layer& right) { return left.kind < right.kind; });
}

}  // namespace

void check_name(const std::string& name) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789_.-";
  if (name.empty() || name.size() > config::limits::fork_name_bytes || name[0] == '.' ||
      name[0] == '-' || sys::lowercase(name).find_first_not_of(allowed) != std::string::npos) {
    throw sys::Error(fmt::format("\"{}\" cannot name a fork", name),
                     fmt::format("use up to {} letters, digits, '_', '.' and '-', and start with "
                                 "a letter or digit",
                                 config::limits::fork_name_bytes));
  }
}

Fork::Fork(const Path& state, std::string name)
    : state_(sys::ResolvedPath::of(state).end),
      name_(std::move(name)),
      directory_(state_ / "forks" / name_) {
  check_name(name_);
}

std::vector<std::string> Fork::names(const Path& state) {
  std::vector<std::string> found;
  for (const Path& path : sys::children_of(state / "forks")) {
    if (!path.filename().native().starts_with('.')) found.push_back(path.filename());
  }
  return found;
}

Fork Fork::open(const Path& state, const std::string& name) {
  Fork fork(state, name);
  fork.require_present();
  fork.read_manifest();
  return fork;
}

Fork Fork::claim(const Path& state, const std::string& name) {
  Fork fork(state, name);
  fork.require_present();
  fork.lock();
  fork.read_manifest();
  return fork;
}

Fork Fork::claim_or_create(const Path& state, const std::string& name) {
  sys::make_private_directories(state / "forks");
  for (int number = 1;; ++number) {
    const Fork fork(state, name.empty() ? fmt::format("fork-{}", number) : name);
    const bool made = ::mkdir(fork.directory_.c_str(), 0700) == 0;
    if (!made && errno != EEXIST) sys::throw_errno("cannot create " + fork.directory_.native());
    if (made || !name.empty()) return claim(state, fork.name_);
  }
}

void Fork::remove(const Path& state, const std::string& name) {
  Fork fork(state, name);
  fork.require_present();
  fork.lock();
  fork.remove();
}

void Fork::require_present() const {
  if (sys::is_present(directory_)) return;
  const auto others = names(state_);
  throw sys::Error(fmt::format("this project has no fork named {}", name_),
                   others.empty() ? "it has none; forks belong to the project that made them"
                                  : fmt::format("it has: {}", fmt::join(others, ", ")));
}

void Fork::lock() {
  lock_ = try_lock(directory_);
  if (!lock_ && errno != EAGAIN) sys::throw_errno("cannot lock " + directory_.native());
  // The last holder may have removed the fork between the opening and the locking.
  struct stat held{};
  struct stat named{};
  if (!lock_ || ::fstat(lock_.get(), &held) < 0 ||
      ::stat((directory_ / "lock").c_str(), &named) < 0 || held.st_ino != named.st_ino) {
    throw sys::Error(fmt::format("the fork {} is in use", name_),
                     "wait for its run to end, or use another fork");
  }
}

void Fork::read_manifest() {
  const Path file = directory_ / "manifest";
  manifest_ = sys::read_file(file, config::limits::config_bytes, sys::Links::refuse)
                  .value_or(std::string(heading) + '\0');
  const auto fields = sys::split(manifest_, '\0');
  const auto refuse = [&] {
    throw sys::Error(
        fmt::format("cannot read the fork {}: it is damaged, or a later devbox made it", name_),
        fmt::format("upgrade devbox, or take its files from {}", directory_.native()));
  };
  if (fields.front() != heading || fields.size() % 2 != 0 || !fields.back().empty()) refuse();
  for (std::size_t at = 1; at + 1 < fields.size(); at += 2) {
    const auto kind = std::find(kind_names.begin(), kind_names.end(), fields[at]);
    if (kind == kind_names.end() || fields[at + 1].empty()) refuse();
    layers_.push_back({static_cast<Layer::Kind>(kind - kind_names.begin()), state_ / fields[at + 1],
                       directory_ / std::to_string(layers_.size())});
  }
  sort_layers(layers_);
}

bool Fork::is_in_use() const {
  const auto file = sys::open_at(AT_FDCWD, directory_ / "lock", O_RDONLY, sys::Links::refuse);
  struct flock range = whole_file();
  return file && ::fcntl(file.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

std::time_t Fork::last_used() const {
  struct stat status{};
  ::stat(directory_.c_str(), &status);
  std::time_t latest = status.st_mtime;
  for (const Layer& layer : layers_) {
    if (::stat(layer.base().c_str(), &status) == 0) latest = std::max(latest, status.st_mtime);
  }
  return latest;
}

std::chrono::nanoseconds Fork::created() const {
  // Nothing is ever written to it.
  struct stat status{};
  ::stat((directory_ / "lock").c_str(), &status);
  return since_epoch(status.st_mtim);
}

Layer Fork::layer_for(Layer::Kind kind, const Path& host) {
  for (const Layer& layer : layers_) {
    if (layer.host == host) return layer;
  }
  Layer layer{kind, host, directory_ / std::to_string(layers_.size())};
  sys::make_private_directories(layer.upper());
  // A home keeps its place if the state directory is moved.
  const Path stored = sys::is_within(host, state_) ? host.lexically_relative(state_) : host;
  manifest_ += std::string(kind_names[static_cast<std::size_t>(kind)]) + '\0';
  manifest_ += stored.native() + '\0';
  sys::replace_file(directory_ / "manifest", manifest_, 0600, sys::Links::refuse);
  layers_.push_back(layer);
  sort_layers(layers_);
  return layer;
}

void Fork::remove() {
  // Half a fork would read as one that changed less, so it goes out of sight in one step.
  const Path all = directory_.parent_path();
  const Path removed = all / fmt::format("{}{}-{}", removed_prefix, name_, config::new_run_id());
  sys::checked(::rename(directory_.c_str(), removed.c_str()),
               "cannot remove " + directory_.native());
  sys::remove_tree(removed);
  for (const Path& other : sys::children_of(all)) {
    if (!other.filename().native().starts_with(removed_prefix)) continue;
    if (const sys::Descriptor abandoned = try_lock(other)) sys::remove_tree(other);
  }
}

}  // namespace devbox::workspace::fork
