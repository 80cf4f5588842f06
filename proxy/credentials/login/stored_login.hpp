#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/secret_settings.hpp"
#include "proxy/credentials/login/tokens.hpp"
#include "proxy/credentials/scan/watchlist.hpp"
#include "proxy/credentials/stand_in.hpp"
#include "sys/file.hpp"

namespace devbox::proxy::credentials {

/// An agent's login in its file on the host, which the agent and other runs change as well. Every
/// token that it comes across goes on the watchlist.
class StoredLogin {
 public:
  /// `directory` is the host's. The references must outlive it.
  StoredLogin(config::Login settings, sys::Path directory, const StandIns& stand_ins,
              Watchlist& watchlist);

  const config::Login& settings() const { return settings_; }
  /// "the claude login".
  const std::string& name() const { return name_; }
  const std::string& mark() const { return mark_; }
  sys::Path path() const { return directory_ / settings_.file; }
  std::vector<sys::Path> lock_paths(const std::vector<std::string>& endings) const;

  /// What the file holds now. While it cannot be read, as in the middle of a save, what it held.
  const Tokens& tokens();
  /// Whether there has been a login at any time in this run.
  bool known() const { return known_; }
  Tokens stand_ins_for(const Tokens& tokens) const;

  /// The sandbox's `file` without stand-ins that earlier runs left for this login.
  std::string withdraw_from(const std::string& file) const;
  /// The sandbox's `file` with stand-ins for the tokens, if there are any.
  std::string offer_in(const std::string& file);

  /// Throws unless a save would work, so that no refresh token is spent in vain.
  void check_writable() const;
  /// Makes `tokens` the login. If the file cannot be written they stay in use, and `unsaved`.
  void save(const Tokens& tokens);
  /// Why the tokens are not in the file. Empty if they are.
  const std::string& unsaved() const { return unsaved_; }

  /// Set once a login made inside has become the host's.
  bool adopted = false;
  /// The access token of a login that one made inside may replace: the origin has declared it void,
  /// or it was itself made inside.
  std::string replaceable;

 private:
  std::string read() const;
  void use(Tokens tokens);

  config::Login settings_;
  sys::Path directory_;
  const StandIns& stand_ins_;
  Watchlist& watchlist_;
  std::string name_;
  std::string mark_;
  std::string content_;
  Tokens tokens_;
  bool known_ = false;
  std::string unsaved_;
};

}  // namespace devbox::proxy::credentials
