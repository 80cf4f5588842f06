#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/policy/rule.hpp"

namespace devbox::config {

/// A credential that the proxy adds. It says where the value comes from.
struct Secret {
  bool is_parameter() const { return !query.empty() || !form.empty(); }

  std::string name;  ///< The variable that holds the stand-in inside.
  std::vector<Rule> hosts;
  std::string header = "Authorization";
  bool pin = true;  ///< Refuse other credentials on `hosts`.
  /// A query parameter and a form field that carry it too, if they have names.
  std::string query;
  std::string form;
  /// The value is an AWS secret key. It never travels: the proxy signs requests with it.
  bool signs_aws = false;
  std::vector<std::string> aws_services;  ///< Signed for beside the usual ones. "*" is any.

  /// At most one is set. With none, the value is `found_value` or the host's variable `name`.
  std::string from_env;
  std::string from_file;
  std::vector<std::string> from_command;
  /// Without one of those, a value that devbox found in the user's own settings of a tool, and that
  /// file for people. No layer can set these, and nothing prints the value.
  std::string found_value;
  std::string found_in;

  /// Built-in entries look further if `name` is unset: in these variables, which hold the stand-in
  /// too, then in logins that supply it, and last in this command's output.
  std::vector<std::string> aliases;
  std::vector<std::string> fallback_command;

  bool optional = false;  ///< A missing value is no error, as for a profile's API key.
  std::string source;     ///< Where the entry is written.
};

/// A credential that an agent keeps in a JSON file on the host. The sandbox gets a file with
/// stand-ins. Only built-in profiles have logins.
struct Login {
  std::string name;
  std::string directory;           ///< Below the home.
  std::string directory_variable;  ///< If the host sets it, it names the directory there.
  std::string file;                ///< Below the directory.

  /// JSON pointers into the file. Only `access` is required.
  std::string access;
  std::string refresh;
  std::string id_token;
  std::string expires;            ///< Milliseconds since 1970.
  std::string refresh_expires;    ///< The same for the refresh token.
  std::string refreshed;          ///< The time of the last refresh, as in RFC 3339.
  std::string scopes;             ///< A list.
  std::vector<std::string> copy;  ///< What else the sandbox's file needs. Nothing secret.

  /// If set, `access` is only a source for the secret of this name, and the rest does not apply.
  std::string supplies;

  std::vector<Rule> hosts;
  std::string header = "Authorization";
  bool pin = true;

  std::vector<Rule> token_urls;  ///< Where the agent redeems its refresh token.
  std::string client_id;         ///< If set, replaces the one that the sandbox names.
  /// The lock directories that the agent holds for a refresh, and for writing the file. Each is the
  /// real path of the directory with this text appended. An agent that takes none gets one that
  /// keeps runs of devbox apart.
  std::vector<std::string> refresh_locks;
  std::vector<std::string> write_locks;
  bool adopt = false;  ///< A first login made inside becomes the host's.
  /// What the host's file needs besides the tokens then, by JSON pointer.
  std::map<std::string, std::string> initial;
};

}  // namespace devbox::config
