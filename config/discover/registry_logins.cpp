#include "config/discover/registry_logins.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "config/json.hpp"
#include "config/policy/packages.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;
using Setting = Excerpt::Setting;
using Strings = std::vector<std::string>;
using enum RegistryLogin::Form;

constexpr Text own_secret = R"(bind it under "secrets" in your config)";

Strings words_of(Text text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

/// Each tool's ways to say which credential is for which registry.
class LoginFinder {
 public:
  LoginFinder(const std::vector<PackageSource>& sources, const Variables& host)
      : sources_(sources), host_(host) {}

  void read(const PackageSource& source) {
    source_ = &source;
    for (const auto& [url, user] : source.excerpt.url_users) add({url, escaped_pair, user});
    for (const Setting& setting : source.excerpt.settings) {
      if (setting.path.empty()) continue;
      if (source.family == "npm") read_npm(setting);
      if (source.tool == "uv") read_uv(setting);
      if (source.tool == "cargo") read_cargo(setting);
      if (source.tool == "mvn") read_maven(setting);
      if (source.syntax == Excerpt::Syntax::gradle) read_gradle(setting);
    }
  }

  /// pip, uv and Go look there for any registry.
  void read_netrc(Text netrc) {
    const Strings words = words_of(netrc);
    for (const char* family : {"pypi", "go"}) {
      for (const std::string& url : words.empty() ? Strings() : mirrors_in(sources_, family)) {
        const Text authority = sys::split(url, '/')[2];
        RegistryLogin login{.url = url, .form = password, .family = family, .source = "~/.netrc"};
        bool is_its = false;
        for (std::size_t at = 0; at + 1 < words.size(); ++at) {
          const std::string& word = words[at];
          if (word == "default" || (word == "machine" && !login.value.empty())) break;
          if (word == "machine") is_its = words[++at] == sys::split(authority, ':')[0];
          if (word == "login" && is_its) login.user = words[++at];
          if (word == "password" && is_its) login.value = words[++at];
        }
        if (!login.value.empty()) logins.push_back(std::move(login));
      }
    }
  }

  std::vector<RegistryLogin> logins;

 private:
  void add(RegistryLogin login) {
    const bool is_unset = login.value.empty() || login.value.starts_with("${");
    if (login.url.empty() || (is_unset && login.command.empty())) return;
    const Strings urls = Excerpt::of_value(login.url).urls;
    if (urls.empty()) return;
    login.url = registry_root(urls[0]);
    login.family = source_->family;
    login.source = source_->name;
    logins.push_back(std::move(login));
  }

  std::string sibling(const Setting& setting, Text name) const {
    for (const Setting& other : source_->excerpt.settings) {
      if (other.table == setting.table && plain_key(other.path.back()) == plain_key(name))
        return other.value;
    }
    return {};
  }

  /// The values of the first of the tool's sources that has `key`.
  Strings values_of(Text key) const {
    Strings values;
    for (const PackageSource& source : sources_) {
      if (!values.empty() || source.tool != source_->tool || !source.is_users) continue;
      for (const Setting& setting : source.excerpt.settings) {
        if (setting.flat_key() == key) values.push_back(setting.value);
      }
    }
    return values;
  }

  std::string value_of(Text key, Text otherwise = {}) const {
    const Strings values = values_of(key);
    return values.empty() ? std::string(otherwise) : values[0];
  }

  /// `//HOST/PATH/:KEY`. It covers more than a registry where it names a forge's whole host, so
  /// the registries below it count in its place.
  void read_npmrc_line(const Setting& setting) {
    const std::string& name = setting.path[0];
    const std::string place = name.substr(0, name.rfind(':'));
    const std::string key = plain_key(name.substr(name.rfind(':') + 1));
    RegistryLogin login{.form = bearer, .value = setting.value};
    if (key == "auth") {
      login.form = encoded_pair;
    } else if (key == "password") {
      login.form = encoded_password;
      login.user = sibling(setting, place + ":username");
    } else if (key == "tokenhelper") {
      login.command = words_of(std::exchange(login.value, {}));
    } else if (key != "authtoken") {
      return;
    }
    std::string prefix = place.substr(0, place.find(":@"));
    if (!prefix.ends_with('/')) prefix += '/';
    Strings urls = mirrors_in(sources_, "npm");
    std::erase_if(urls, [&](const std::string& url) {
      return !(url.substr(url.find("//")) + '/').starts_with(prefix);
    });
    if (urls.empty()) urls.push_back("https:" + prefix);
    for (std::string& url : urls) {
      login.url = std::move(url);
      add(login);
    }
  }

  void read_npm(const Setting& setting) {
    const std::string key = plain_key(setting.path.back());
    if (setting.path[0].starts_with("//")) {
      read_npmrc_line(setting);
    } else if (key == "authtoken" && setting.path.size() == 4) {
      add({setting.path[1], bearer, setting.value});
    } else if (key == "npmauthtoken" || key == "npmauthident") {
      std::string url = sibling(setting, "npmRegistryServer");
      if (plain_key(setting.path[0]) == "npmregistries") url = setting.path[1];
      if (url.empty()) url = value_of("npmregistryserver", "https://registry.yarnpkg.com");
      if (url.starts_with("//")) url.insert(0, "https:");
      const std::size_t colon = setting.value.find(':');
      if (key == "npmauthtoken" || colon == Text::npos) {
        add({url, key == "npmauthtoken" ? bearer : encoded_pair, setting.value});
      } else {
        add({url, password, setting.value.substr(colon + 1), setting.value.substr(0, colon)});
      }
    } else if (source_->tool == "bun" || source_->tool == "corepack") {
      const std::string stem = source_->tool == "bun" ? "" : "npm";
      std::string url = sibling(setting, "url");
      if (url.empty()) url = sibling(setting, stem + "registry");
      if (key == stem + "token") add({url, bearer, setting.value});
      if (key == stem + "password")
        add({url, password, setting.value, sibling(setting, stem + "username")});
    }
  }

  void read_uv(const Setting& setting) {
    const std::string key = setting.flat_key();
    if (key == "credentialpassword")
      add({sibling(setting, "service"), password, setting.value, sibling(setting, "username")});
    if (key != "indexname") return;
    const std::string stem = "index" + plain_key(setting.value);
    add({sibling(setting, "url"), password, value_of(stem + "password"),
         value_of(stem + "username")});
  }

  void read_cargo(const Setting& setting) {
    const std::string key = setting.flat_key();
    if (!key.starts_with("registries") || !key.ends_with("index") ||
        !setting.value.starts_with("sparse+"))
      return;
    const std::string& first = setting.path[0];
    const std::string name =
        setting.path.size() > 1 ? setting.path[1] : first.substr(11, first.size() - 17);
    const std::string stem = "registries" + plain_key(name);
    RegistryLogin login{setting.value, bare, value_of(stem + "token")};
    Strings provider = values_of(stem + "credentialprovider");
    if (provider.empty() && login.value.empty()) {
      // The last one goes first.
      for (const std::string& each : values_of("registryglobalcredentialproviders")) {
        if (each != "cargo:token") provider = {each};
      }
    }
    if (provider.size() == 1) {
      const Strings alias = values_of("credentialalias" + plain_key(provider[0]));
      provider = alias.size() > 1 ? alias : words_of(alias.empty() ? provider[0] : alias[0]);
    }
    if (!provider.empty() && provider[0] == "cargo:token-from-stdout") {
      login.command.assign(provider.begin() + 1, provider.end());
    } else if (!provider.empty() && provider[0] != "cargo:token") {
      Json arguments{Json::Kind::array};
      for (auto word = provider.begin() + 1; word != provider.end(); ++word)
        arguments.items.push_back({Json::Kind::string, *word});
      login.form = cargo_provider;
      login.command = {provider[0], "--cargo-plugin"};
      login.value = fmt::format(
          R"({{"v":1,"registry":{{"index-url":{},"name":{}}},"kind":"get","operation":"read","args":{}}})"
          "\n",
          json_string(setting.value), json_string(name), arguments.dump());
    }
    std::string variable = "CARGO_REGISTRIES_";
    for (const char c : name) variable += c == '-' ? '_' : static_cast<char>(std::toupper(c));
    login.variables = {{variable + "_TOKEN", std::string(registry_stand_in)},
                       {variable + "_CREDENTIAL_PROVIDER", "cargo:token"}};
    add(std::move(login));
  }

  void read_maven(const Setting& setting) {
    if (setting.path.back() != "url" || setting.fate != Fate::kept) return;
    for (const Setting& secret : source_->excerpt.settings) {
      if (secret.flat_key() != "settingsserversserverpassword" ||
          sibling(secret, "id") != sibling(setting, "id"))
        continue;
      add({setting.value, password, secret.value, sibling(secret, "username")});
    }
  }

  /// `${NAME}` is a property, a name of the script's own, or a variable.
  std::string gradle_value(const std::string& value) const {
    if (!value.starts_with("${")) return value;
    const std::string name = value.substr(2, value.size() - 3);
    for (const std::string& variable : {name, "ORG_GRADLE_PROJECT_" + name}) {
      if (host_.contains(variable)) return host_.at(variable);
    }
    return value_of(plain_key(name));
  }

  void read_gradle(const Setting& setting) {
    if (setting.table == 0) return;
    const auto own = [&](const char* key) {
      const std::string value = sibling(setting, key);
      return gradle_value(value.empty() ? "${" + sibling(setting, "name") + key + '}' : value);
    };
    const std::string& key = setting.path[0];
    const Strings& urls = source_->excerpt.urls;
    // A script of one repository may name its URL elsewhere.
    const bool is_only = key == "password" && urls.size() == 1;
    const bool has_login =
        !sibling(setting, "password").empty() || !sibling(setting, "name").empty();
    if (has_login && (is_only || key == "url"))
      add({is_only ? urls[0] : setting.value, password, own("password"), own("username")});
  }

  const std::vector<PackageSource>& sources_;
  const Variables& host_;
  const PackageSource* source_ = nullptr;
};

std::optional<Rule> rule_of(const std::string& url) try {
  if (url.find_first_of("*{}$ ") != url.npos) return std::nullopt;
  return Rule::parse(url);
} catch (const sys::Error&) {
  return std::nullopt;
}

/// One server often holds the registries of all families, side by side.
bool may_reach(const NetworkSettings& network, const Rule& registry) {
  const auto overlaps = [&](const Rule& rule) {
    const std::string start = rule.path.substr(0, rule.path.find('*'));
    return rule.covers(registry.host) &&
           (start.starts_with(registry.path) || (registry.path + '/').starts_with(start));
  };
  return network.has_egress() && (network.mode == Mode::all || network.unknown != Unknown::deny ||
                                  std::ranges::any_of(network.allow, overlaps));
}

/// Why `login` is of no use to the proxy, if it is not.
Text objection_to(const RegistryLogin& login) {
  if (!login.url.starts_with("https:")) return "a credential is sent only over HTTPS";
  if (login.family == "maven" && login.value.starts_with('{') && login.value.ends_with('}'))
    return "it is encrypted";
  if (login.form == cargo_provider && login.command[0].starts_with("cargo:"))
    return "only cargo can ask that provider";
  return {};
}

}  // namespace

std::vector<Rule> RegistryLogin::requests() const {
  std::vector<Rule> rules{Rule::parse(fmt::format("GET,HEAD {}/**", url))};
  if (family == "npm")
    rules.push_back(Rule::parse(fmt::format("POST {}/-/npm/v1/security/**", url)));
  return rules;
}

std::vector<RegistryLogin> find_registry_logins(const std::vector<PackageSource>& sources,
                                                Text netrc, const Variables& host,
                                                const NetworkSettings& network, Text tool,
                                                UserSetup& setup) {
  LoginFinder finder(sources, host);
  for (const bool own : {true, false}) {
    for (const PackageSource& source : sources) {
      if (source.is_users && (source.tool == tool) == own) finder.read(source);
    }
  }
  finder.read_netrc(netrc);
  std::vector<RegistryLogin> logins;
  for (RegistryLogin& login : finder.logins) {
    const auto rule = rule_of(login.url);
    if (!rule || !may_reach(network, *rule)) continue;
    const std::string what = fmt::format("the login for {} of {}", login.url, login.source);
    const auto first = std::ranges::find(logins, login.url, &RegistryLogin::url);
    if (first != logins.end()) {
      if (first->source == login.source && first->value != login.value) {
        setup.missing("a second " + what.substr(4), "a registry gets one login",
                      "keep one that can read all of your packages there");
      }
      first->variables.merge(login.variables);
    } else if (const Text objection = objection_to(login); !objection.empty()) {
      setup.missing(what, std::string(objection),
                    std::string(login.url.starts_with("https:") ? own_secret : "use https://"));
    } else {
      setup.carried(what, "it stays outside, and the proxy adds it to downloads");
      logins.push_back(std::move(login));
    }
  }
  return logins;
}

std::string read_netrc(const Locations& locations, const Variables& host,
                       std::span<const sys::Path> writable) {
  const bool moved = host.contains("NETRC") && host.at("NETRC").starts_with('/');
  bool is_users = true;
  std::string content = read_users_file(
      moved ? sys::Path(host.at("NETRC")) : locations.home / ".netrc", writable, is_users);
  return is_users ? content : "";
}

}  // namespace devbox::config
