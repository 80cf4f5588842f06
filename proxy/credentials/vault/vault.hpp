#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "config/policy/secret_settings.hpp"
#include "proxy/credentials/login/stored_login.hpp"
#include "proxy/credentials/scan/watchlist.hpp"
#include "proxy/credentials/stand_in.hpp"
#include "proxy/credentials/vault/injection.hpp"
#include "proxy/credentials/vault/issued_tokens.hpp"
#include "proxy/credentials/vault/registry_access.hpp"
#include "proxy/http/route.hpp"

namespace devbox::proxy::credentials {

/// A request with a secret in a parameter, whose reply may hold tokens.
struct SecretUse {
  std::string stand_in;
  bool is_login = false;  ///< As in `TokenSearch`.
  bool in_form = false;
  /// By its path or the secret's own name. A `grant_type` is no proof: any request can have one.
  bool asks_for_token = false;
  /// The request as the sandbox wrote it, without a body that was not read.
  std::string sent = {};
  bool is_whole = false;
  /// Set once a token of the reply has found no room.
  bool lost_token = false;
};

/// The real credentials of one run, and where each may go. It is filled before the proxy starts,
/// and then belongs to the proxy's thread.
class Vault {
 public:
  /// `model_hosts` are the agent's own API, where a secret value is blanked and not refused.
  /// `declared` are all secrets of the settings, with or without a value.
  Vault(std::string seed, std::vector<config::Rule> model_hosts,
        const std::vector<config::Secret>& declared = {});
  Vault(const Vault&) = delete;
  Vault& operator=(const Vault&) = delete;

  /// Returns the stand-in for `value`.
  std::string bind(const config::Secret& secret, std::string value);
  /// The same for a key that signs.
  aws::Credentials bind_signing(const config::Secret& secret, aws::Credentials real);
  /// Binds the tokens in the body `reply` to the hosts of the secret for which they came, and
  /// puts their own stand-ins in their place.
  std::optional<Failure> bind_issued(SecretUse& use, std::string& reply);
  /// The same for a reply's head.
  std::optional<Failure> bind_issued(SecretUse& use, Fields& reply);
  /// Whether any secret signs, or goes into a parameter.
  bool goes_beyond_headers() const;
  /// `store` must outlive the vault.
  StoredLogin& add_login(const config::Login& login, LoginStore& store);

  Watchlist& watchlist() { return watchlist_; }
  RegistryAccess& registries() { return registries_; }
  std::list<StoredLogin>& logins() { return logins_; }
  /// Whether no exchange needs a look.
  bool idle() const;

  /// Once the agent has one pinned credential, its hosts that have none get a pinned binding that
  /// no request can show. The views last until the vault is next used.
  std::vector<Binding> bindings(const Destination& destination);
  bool is_model_host(const Destination& destination) const;
  /// The login that devbox refreshes when the sandbox sends `request`, if any.
  StoredLogin* login_for_token_request(const Destination& destination, const Head& request);

  /// The refusal for a name that holds a secret value, or for a tunnel that would get around a pin.
  std::optional<Failure> check_destination(const Destination& destination);

 private:
  struct Bound {
    config::Secret secret;
    std::string value;
    std::string stand_in;
    std::optional<aws::Key> key = {};
    std::string cookie = {};
    bool passes_pin = true;
  };

  const Bound& parent_of(const SecretUse& use) const;
  /// `tokens` point into `text`, and count in `spent`. Outside a login, one that finds no room
  /// gets a stand-in that opens nothing.
  std::optional<Failure> replace(SecretUse& use, std::vector<IssuedToken> tokens,
                                 std::size_t& spent, std::string& text);
  void bind_token(const config::Secret& parent, const IssuedToken& token, bool passes_pin);
  bool covers_model_host(const std::vector<config::Rule>& hosts) const;
  bool is_closed(const Destination& destination) const;

  StandIns stand_ins_;
  std::vector<config::Rule> model_hosts_;
  /// The hosts of the agent's keys and logins, with or without a value.
  std::vector<config::Rule> agent_hosts_;
  std::vector<config::Rule> unpinned_hosts_;
  std::string unissued_mark_;
  Watchlist watchlist_;
  RegistryAccess registries_;
  std::list<Bound> secrets_;  ///< It grows while requests point into it.
  /// Each has a budget of its own, so that a cookie that changes with each reply starves no other.
  struct {
    std::size_t logins = 0;
    std::size_t other_heads = 0;
    std::size_t other_bodies = 0;
  } issued_;
  std::list<StoredLogin> logins_;
};

}  // namespace devbox::proxy::credentials
