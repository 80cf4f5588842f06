#include "proxy/credentials/login/stored_login.hpp"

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

StoredLogin::StoredLogin(config::Login settings, sys::Path directory, const StandIns& stand_ins,
                         Watchlist& watchlist)
    : settings_(std::move(settings)),
      directory_(std::move(directory)),
      stand_ins_(stand_ins),
      watchlist_(watchlist),
      name_(fmt::format("the {} login", settings_.name)),
      mark_(stand_ins.mark(settings_.name)) {}

std::vector<sys::Path> StoredLogin::lock_paths(const std::vector<std::string>& endings) const {
  std::vector<sys::Path> paths;
  paths.reserve(endings.size());
  for (const std::string& ending : endings)
    paths.emplace_back(resolved(directory_).native() + ending);
  return paths;
}

std::string StoredLogin::read() const {
  return sys::read_file(path(), config::limits::config_bytes, sys::Links::follow).value_or("{}");
}

const Tokens& StoredLogin::tokens() try {
  std::string content = read();
  if (content == content_) return tokens_;
  auto tokens = tokens_in_file(settings_, content);
  if (!tokens) return tokens_;
  // The file's tokens are spent, unless somebody has logged in again.
  if (!unsaved_.empty() && tokens->access == string_at(content_, settings_.access)) return tokens_;
  content_ = std::move(content);
  unsaved_.clear();
  use(std::move(*tokens));
  return tokens_;
} catch (const sys::Error&) {
  return tokens_;
}

void StoredLogin::use(Tokens tokens) {
  tokens_ = std::move(tokens);
  known_ |= !tokens_.access.empty();
  const Tokens stand_ins = stand_ins_for(tokens_);
  for (const auto token : {&Tokens::access, &Tokens::refresh, &Tokens::id}) {
    watchlist_.add(name_, tokens_.*token, stand_ins.*token);
  }
}

Tokens StoredLogin::stand_ins_for(const Tokens& tokens) const {
  Tokens stand_ins = tokens;
  for (std::string* token : {&stand_ins.access, &stand_ins.refresh, &stand_ins.id}) {
    if (!token->empty()) *token = stand_ins_.for_token(settings_.name, *token);
  }
  return stand_ins;
}

std::string StoredLogin::withdraw_from(const std::string& file) const {
  const bool ours = string_at(file, settings_.access).find(mark_) != std::string::npos;
  return ours ? file_without(settings_, file) : file;
}

std::string StoredLogin::offer_in(const std::string& file) {
  if (tokens().access.empty()) return file;
  return file_with_stand_ins(settings_, file, stand_ins_for(tokens_), content_);
}

void StoredLogin::check_writable() const {
  const sys::Path directory = resolved(path()).parent_path();
  const sys::Path trial = directory / fmt::format(".devbox-{}.trial", ::getpid());
  sys::make_private_directories(directory);
  sys::replace_file(trial, std::string(read().size() + 4096, ' '), 0600, sys::Links::follow);
  ::unlink(trial.c_str());
}

void StoredLogin::save(const Tokens& tokens) try {
  use(tokens);
  std::string content = read();
  // An agent that writes in place may be halfway, and the file holds its other logins too.
  if (!tokens_in_file(settings_, content)) content = content_;
  content = file_with_tokens(settings_, content, tokens_);
  sys::replace_file(resolved(path()), content, 0600, sys::Links::follow);
  content_ = std::move(content);
  unsaved_.clear();
} catch (const sys::Error& error) {
  unsaved_ = error.what();
}

}  // namespace devbox::proxy::credentials
