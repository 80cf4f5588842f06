#pragma once

#include <map>
#include <string>

#include "config/policy/secret_settings.hpp"
#include "proxy/credentials/login/directory_locks.hpp"
#include "proxy/credentials/login/store.hpp"
#include "sys/file.hpp"

namespace devbox::proxy::credentials {

/// An agent's login in its file on the host, which the agent and other runs change as well.
class LoginFile final : public LoginStore {
 public:
  /// `directory` is the host's.
  LoginFile(config::Login settings, sys::Path directory);

  Tokens tokens() override;
  void check_writable() override;
  void save(const Tokens& tokens, bool adopted) override;
  bool try_lock(Lock lock) override;
  void renew(Lock lock) override;
  void unlock(Lock lock) override { held_.erase(lock); }

  const config::Login& settings() const { return settings_; }
  sys::Path path() const { return directory_ / settings_.file; }
  /// The text that `tokens` last read.
  const std::string& content() const { return content_; }
  /// Why the tokens are not in the file. Empty if they are.
  const std::string& unsaved() const { return unsaved_; }
  /// Whether a login made inside has become the host's.
  bool adopted() const { return adopted_; }

 private:
  std::string read() const;

  config::Login settings_;
  sys::Path directory_;
  std::string content_;
  Tokens tokens_;
  std::string unsaved_;
  bool adopted_ = false;
  std::map<Lock, DirectoryLocks> held_;
};

}  // namespace devbox::proxy::credentials
