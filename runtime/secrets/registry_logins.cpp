#include "runtime/secrets/registry_logins.hpp"

#include <fmt/core.h>

#include "config/discover/registry_logins.hpp"
#include "config/json.hpp"
#include "config/limits.hpp"
#include "proxy/encoding/unescape.hpp"
#include "runtime/plan/host_command.hpp"
#include "sys/base64.hpp"
#include "sys/error.hpp"
#include "sys/shortage.hpp"
#include "sys/text.hpp"

namespace devbox::runtime {
namespace {

namespace limits = config::limits;
using config::RegistryLogin;
using enum RegistryLogin::Form;

std::string ask_helper(const RegistryLogin& login, const std::vector<sys::Path>& writable) {
  sys::Spawn request = host_command(login.command, writable, login.source);
  const sys::Descriptor input = sys::memory_file(login.form == cargo_provider ? login.value : "");
  request.descriptors = {input.get()};
  const sys::Captured result =
      sys::capture(std::move(request), limits::secret_command_time, limits::secret_bytes);
  std::string token(sys::trim(result.output));
  if (login.form == cargo_provider && result.status == 0) {
    // Its greeting comes first.
    const config::Document reply(login.command[0], token.substr(token.rfind('\n') + 1));
    const config::Json* granted = reply.root().find("Ok");
    const config::Json* value = granted != nullptr ? granted->find("token") : nullptr;
    token = value != nullptr ? value->text : "";
  }
  if (result.status != 0 || token.empty()) throw sys::Error(login.command[0] + " gave no token");
  return token;
}

std::string user_and_password(const RegistryLogin& login) {
  const std::string& value = login.value;
  if (login.form == password) return login.user + ':' + value;
  if (login.form == encoded_pair) return sys::from_base64(value).value_or("");
  if (login.form == encoded_password)
    return login.user + ':' + sys::from_base64(value).value_or("");
  const auto pair =
      proxy::unescape(proxy::Reading::of(value, {0, value.size()}), proxy::Escapes::percent).text;
  return value.find(':') == value.npos ? pair + ':' : pair;
}

void add_login(const RegistryLogin& login, const std::vector<sys::Path>& writable,
               proxy::credentials::RegistryAccess& access) {
  std::string secret;
  std::string header;
  if (login.form == bearer || login.form == bare || login.form == cargo_provider) {
    secret = header = login.command.empty() ? login.value : ask_helper(login, writable);
    const bool has_scheme = !login.command.empty() && secret.find(' ') != secret.npos;
    if (login.form == bearer && !has_scheme) header.insert(0, "Bearer ");
    secret.erase(0, secret.rfind(' ') + 1);
  } else {
    secret = user_and_password(login);
    header = "Basic " + sys::to_base64(secret);
    // A short password may be a word that packages hold too, and would be cut out of them.
    constexpr std::size_t unmistakable = 16;
    if (secret.ends_with(':')) secret.pop_back();
    const std::size_t start = secret.find(':') + 1;
    if (secret.size() - start >= unmistakable) secret.erase(0, start);
  }
  if (header.size() > limits::secret_bytes || sys::printable(header) != header)
    throw sys::Error("it has several lines or a control character, or is too long");
  access.add(login.requests(), std::move(header), secret);
}

}  // namespace

void bind_registry_logins(const config::Settings& settings, sandbox::FilePlan& files,
                          proxy::credentials::RegistryAccess& access) {
  const config::Locations& locations = files.workspace.locations;
  const sandbox::Environment host = sandbox::host_environment();
  std::vector<config::PackageSource> sources;
  for (const std::string& family : files.login_families) {
    std::ranges::move(config::read_package_sources(locations, host, files.writable, family),
                      std::back_inserter(sources));
  }
  std::vector<RegistryLogin> logins =
      config::find_registry_logins(sources, config::read_netrc(locations, host, files.writable),
                                   host, settings.network, settings.profile.name, files.user_setup);
  std::ranges::stable_sort(logins, std::greater(),
                           [](const RegistryLogin& login) { return login.url.size(); });
  for (const RegistryLogin& login : logins) {
    try {
      add_login(login, files.writable, access);
    } catch (const sys::Shortage&) {
      throw;
    } catch (const sys::Error& error) {
      files.user_setup.missing(fmt::format("the login for {} of {}", login.url, login.source),
                               error.what(), "log in again on the host");
    }
  }
}

}  // namespace devbox::runtime
