#pragma once

#include <string>
#include <string_view>

#include "config/policy/secret_settings.hpp"
#include "proxy/credentials/login/store.hpp"
#include "proxy/credentials/scan/watchlist.hpp"
#include "proxy/credentials/stand_in.hpp"

namespace devbox::proxy::credentials {

/// An agent's login as the proxy uses it. Every token that it comes across goes on the watchlist.
class StoredLogin {
 public:
  /// The references must outlive it.
  StoredLogin(config::Login settings, LoginStore& store, const StandIns& stand_ins,
              Watchlist& watchlist);

  const config::Login& settings() const { return settings_; }
  /// "the claude login".
  const std::string& name() const { return name_; }
  const std::string& mark() const { return mark_; }
  LoginStore& store() const { return *store_; }
  /// From now on the same login is reached through `store`.
  void set_store(LoginStore& store) { store_ = &store; }

  /// What the store holds now.
  const Tokens& tokens();
  /// Whether there has been a login at any time in this run.
  bool known() const { return known_; }
  Tokens stand_ins_for(const Tokens& tokens) const;

  /// The sandbox's `file` without stand-ins that earlier runs left for this login.
  std::string withdraw_from(const std::string& file) const;
  /// The sandbox's `file` with stand-ins for the tokens, if there are any.
  std::string offer_in(const std::string& file, const std::string& host_file) const;

  /// Makes `tokens` the login. `adopted` if it was made inside.
  void save(const Tokens& tokens, bool adopted);

  /// The access token of a login that one made inside may replace: the origin has declared it void,
  /// or it was itself made inside.
  std::string replaceable;

 private:
  void use(Tokens tokens);

  config::Login settings_;
  LoginStore* store_;
  const StandIns& stand_ins_;
  Watchlist& watchlist_;
  std::string name_;
  std::string mark_;
  Tokens tokens_;
  bool known_ = false;
};

}  // namespace devbox::proxy::credentials
