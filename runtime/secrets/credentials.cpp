#include "runtime/secrets/credentials.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "config/limits.hpp"
#include "proxy/credentials/vault/vault.hpp"
#include "runtime/secrets/registry_logins.hpp"
#include "runtime/secrets/sources.hpp"
#include "sandbox/files/agents.hpp"
#include "sys/error.hpp"

namespace devbox::runtime {
namespace {

using proxy::credentials::LoginFile;
using proxy::credentials::LoginStore;
using proxy::credentials::StoredLogin;
using proxy::credentials::Vault;

/// A file where a sandbox can write. Nothing if it is missing, too large, or a trap.
std::optional<std::string> exposed_file(const sys::Path& path, std::size_t limit) try {
  return sys::read_file(path, limit, sys::Links::refuse);
} catch (const sys::Error&) {
  return std::nullopt;
}

void replace_all(std::string& text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != text.npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

/// A login has no entry of its own, so the entry of a secret for one of its hosts speaks for it.
bool is_unpinned(const config::Login& login, const std::vector<config::Secret>& secrets) {
  for (const config::Secret& secret : secrets) {
    for (const config::Rule& rule : secret.hosts) {
      const auto covered = [&](const config::Rule& own) { return rule.covers(own.host); };
      if (!secret.pin && std::ranges::any_of(login.hosts, covered)) return true;
    }
  }
  return false;
}

/// An agent's variable may move its login into the project. A refresh would shed a static mask.
void refuse_if_readable(const LoginFile& login, const workspace::Plan& plan) {
  std::error_code missing;
  const sys::Path path = std::filesystem::canonical(login.path(), missing);
  if (!plan.direct || missing || !sys::is_within(path, plan.locations.project)) return;
  throw sys::Error(
      fmt::format("the {} login is in the project, where the sandbox would read its tokens: {}",
                  login.settings().name, config::display_path(path, plan.locations)),
      fmt::format("leave out --direct, or move it out of the project and set {} to match",
                  login.settings().directory_variable));
}

std::string use_text(const config::Secret& secret) {
  if (secret.signs_aws) return "signing requests";
  if (!secret.is_parameter()) return "in " + secret.header;
  const std::string form = "the form field " + secret.form;
  if (secret.query.empty()) return "in " + form;
  return "in the parameter " + secret.query + (secret.form.empty() ? "" : " or " + form);
}

std::string host_list(const std::vector<config::Rule>& hosts) {
  std::string text;
  for (const config::Rule& rule : hosts) text += " " + rule.canonical();
  return text;
}

}  // namespace

std::string project_seed(const config::Locations& locations) {
  config::make_project_state(locations);
  const sys::Path path = locations.project_state / "stand-in-seed";
  const std::string action = "cannot use " + path.native();
  const sys::Descriptor file =
      sys::open_at(AT_FDCWD, path, O_RDWR | O_CREAT, sys::Links::follow, 0600);
  sys::checked(file.get(), action);
  ::flock(file.get(), LOCK_EX);
  std::string seed(32, '\0');
  if (::pread(file.get(), seed.data(), seed.size(), 0) == std::ssize(seed)) return seed;
  sys::checked(::getrandom(seed.data(), seed.size(), 0), action);
  if (!sys::write_all(file.get(), seed)) sys::throw_errno(action);
  return seed;
}

RunCredentials::RunCredentials(const config::Settings& settings, const config::Locations& locations,
                               sandbox::FilePlan& files)
    : settings_(settings), locations_(locations) {
  const SecretSources sources(settings, locations, files);
  bind_secrets(sources, files);
  offer_logins(sources, files);
  if (!files.login_families.empty()) bind_registry_logins(settings, files, opened().registries());
}

RunCredentials::~RunCredentials() = default;

Vault& RunCredentials::opened() {
  if (!vault_) {
    vault_ =
        std::make_unique<Vault>(project_seed(locations_), settings_.model_hosts, settings_.secrets);
  }
  return *vault_;
}

void RunCredentials::bind_secrets(const SecretSources& sources, sandbox::FilePlan& files) {
  sandbox::Environment& environment = files.environment;
  std::map<std::string, std::string> by_value;
  sandbox::Environment stand_ins;
  const auto offer = [&](const std::string& name, const std::string& value,
                         const std::string& stand_in) {
    stand_ins[name] = by_value[value] = stand_in;
    // The settings may pass it under other names too.
    if (value.size() < config::limits::shortest_secret_bytes) return;
    for (auto& variable : environment) replace_all(variable.second, value, stand_in);
  };
  for (const config::Secret& secret : settings_.secrets) {
    if (secret.signs_aws) {
      const auto real = sources.aws_credentials_of(secret);
      if (!real) continue;
      const auto inside = opened().bind_signing(secret, *real);
      const AwsVariables names = aws_variables(secret.name);
      stand_ins[names.key_id] = inside.key_id;
      offer(secret.name, real->secret, inside.secret);
      if (!real->session_token.empty())
        offer(names.session_token, real->session_token, inside.session_token);
    } else if (const auto value = sources.value_of(secret)) {
      const std::string stand_in = opened().bind(secret, *value);
      offer(secret.name, *value, stand_in);
      for (const std::string& alias : secret.aliases) stand_ins.emplace(alias, stand_in);
    }
  }
  for (const auto& [name, stand_in] : stand_ins) environment[name] = stand_in;
  sandbox::write_agent_settings(files, settings_, [&](std::string_view end) {
    for (const auto& [value, stand_in] : by_value) {
      if (value.ends_with(end)) return stand_in.substr(value.size() - end.size());
    }
    return std::string();
  });
}

void RunCredentials::offer_logins(const SecretSources& sources, sandbox::FilePlan& files) {
  std::map<sys::Path, std::vector<std::pair<StoredLogin*, LoginFile*>>> by_file;
  for (config::Login login : settings_.logins) {
    if (!login.supplies.empty()) continue;
    login.pin = !is_unpinned(login, settings_.secrets);
    LoginFile& file = login_files_.emplace_back(login, sources.directory_of(login));
    refuse_if_readable(file, files.workspace);
    by_file[sys::Path(login.directory) / login.file].emplace_back(&opened().add_login(login, file),
                                                                  &file);
  }
  // The sandbox keeps more in these files, such as logins of its own to other services.
  for (const auto& [path, logins] : by_file) {
    const std::string before =
        exposed_file(files.home / path, config::limits::config_bytes).value_or("");
    std::string content = before;
    for (const auto& [login, file] : logins) content = login->withdraw_from(content);
    for (const auto& [login, file] : logins) content = login->offer_in(content, file->content());
    if (content == before) continue;
    files.home_entries.push_back({sandbox::HomeEntry::Kind::file, path, std::move(content)});
  }
}

std::vector<LoginStore*> RunCredentials::logins() {
  std::vector<LoginStore*> stores;
  stores.reserve(login_files_.size());
  for (LoginFile& file : login_files_) stores.push_back(&file);
  return stores;
}

Vault& RunCredentials::arm(proxy::credentials::TrackedFiles tracked_files,
                           const std::function<LoginStore&()>& next_login) {
  // Masked values have no stand-ins, and so need no seed.
  if (!vault_) vault_ = std::make_unique<Vault>("", settings_.model_hosts);
  vault_->watchlist().exempt(std::move(tracked_files));
  for (StoredLogin& login : vault_->logins()) login.set_store(next_login());
  return *vault_;
}

std::vector<std::string> RunCredentials::finish() {
  std::vector<std::string> notices;
  for (LoginFile& login : login_files_) {
    if (!login.unsaved().empty()) login.save(login.tokens(), false);
    if (!login.unsaved().empty()) {
      notices.push_back(fmt::format("the new tokens of the {} login are lost ({}): log in again",
                                    login.settings().name, login.unsaved()));
    } else if (login.adopted()) {
      notices.push_back(fmt::format("the login made inside is saved in {}, and is used outside too",
                                    config::display_path(login.path(), locations_)));
    }
  }
  return notices;
}

std::vector<std::string> describe_secrets(const config::Settings& settings) {
  std::vector<std::string> lines;
  lines.reserve(settings.secrets.size() + settings.logins.size());
  for (const config::Secret& secret : settings.secrets) {
    lines.push_back(fmt::format("{} from {}, {} to{}{}  ({})", secret.name, source_text(secret),
                                use_text(secret), host_list(secret.hosts),
                                secret.pin ? "" : ", not pinned", secret.source));
  }
  for (const config::Login& login : settings.logins) {
    if (!login.supplies.empty()) continue;
    lines.push_back(fmt::format("the {} login, if there is one, in {} to{}", login.name,
                                login.header, host_list(login.hosts)));
  }
  return lines;
}

}  // namespace devbox::runtime
