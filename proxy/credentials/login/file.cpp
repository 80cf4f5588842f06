#include "proxy/credentials/login/file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "config/limits.hpp"
#include "proxy/credentials/login/documents.hpp"
#include "sys/error.hpp"

namespace devbox::proxy::credentials {
namespace {

/// Dotfile managers make links of these files and directories, and a save must keep them.
sys::Path resolved(const sys::Path& path) {
  std::error_code error;
  const sys::Path real = std::filesystem::weakly_canonical(path, error);
  return error ? path : real;
}

}  // namespace

LoginFile::LoginFile(config::Login settings, sys::Path directory)
    : settings_(std::move(settings)), directory_(std::move(directory)) {}

std::string LoginFile::read() const {
  return sys::read_file(path(), config::limits::config_bytes, sys::Links::follow).value_or("{}");
}

Tokens LoginFile::tokens() try {
  std::string content = read();
  if (content == content_) return tokens_;
  auto tokens = tokens_in_file(settings_, content);
  if (!tokens) return tokens_;
  // The file's tokens are spent, unless somebody has logged in again.
  if (!unsaved_.empty() && tokens->access == string_at(content_, settings_.access)) return tokens_;
  content_ = std::move(content);
  unsaved_.clear();
  return tokens_ = std::move(*tokens);
} catch (const sys::Error&) {
  return tokens_;
}

void LoginFile::check_writable() {
  const sys::Path directory = resolved(path()).parent_path();
  const sys::Path trial = directory / fmt::format(".devbox-{}.trial", ::getpid());
  sys::make_private_directories(directory);
  sys::replace_file(trial, std::string(read().size() + 4096, ' '), 0600, sys::Links::follow);
  ::unlink(trial.c_str());
}

void LoginFile::save(const Tokens& tokens, bool adopted) try {
  tokens_ = tokens;
  adopted_ |= adopted;
  std::string content = read();
  // An agent that writes in place may be halfway, and the file holds its other logins too.
  if (!tokens_in_file(settings_, content)) content = content_;
  content =
      file_with_tokens(settings_, content, tokens_, adopted || (adopted_ && !unsaved_.empty()));
  sys::replace_file(resolved(path()), content, 0600, sys::Links::follow);
  content_ = std::move(content);
  unsaved_.clear();
} catch (const sys::Error& error) {
  unsaved_ = error.what();
}

bool LoginFile::try_lock(Lock lock) {
  if (held_.contains(lock)) return false;
  std::vector<sys::Path> paths;
  for (const auto& ending : lock == Lock::refresh ? settings_.refresh_locks : settings_.write_locks)
    paths.emplace_back(resolved(directory_).native() + ending);
  std::map<Lock, DirectoryLocks> trial;
  if (!trial.try_emplace(lock, std::move(paths)).first->second.try_take()) return false;
  held_.merge(trial);
  return true;
}

void LoginFile::renew(Lock lock) {
  if (const auto found = held_.find(lock); found != held_.end()) found->second.renew();
}

}  // namespace devbox::proxy::credentials
