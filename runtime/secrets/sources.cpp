#include "runtime/secrets/sources.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "config/limits.hpp"
#include "proxy/credentials/login/documents.hpp"
#include "runtime/plan/host_command.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace devbox::runtime {
namespace {

namespace limits = config::limits;

/// Claude Code's state file grows with every project.
constexpr std::size_t agent_file_bytes = 64 << 20;

bool shows(const sandbox::Mount& mount, const sys::Path& path) {
  using Kind = sandbox::Mount::Kind;
  return (mount.kind == Kind::read_only || mount.kind == Kind::writable) &&
         sys::is_within(path, mount.source);
}

std::string tidy(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return std::string(sys::trim(text));
}

void check(const config::Secret& secret, std::string_view value) {
  if (std::ranges::any_of(value, [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
    throw sys::Error("its value has several lines or a control character",
                     "give it the credential alone, as it would stand in a header");
  }
  if (value.size() > limits::secret_bytes) {
    throw sys::Error(fmt::format("its value is longer than {} bytes", limits::secret_bytes));
  }
  // People give agents a dummy key for a local model.
  if (value.size() < limits::shortest_secret_bytes && !secret.optional) {
    throw sys::Error(
        fmt::format("its value is shorter than {} bytes, so it cannot be told from other traffic",
                    limits::shortest_secret_bytes),
        "use a longer credential, or pass this one with --env");
  }
}

/// Throws unless a secret without a value is optional.
bool is_given(const config::Secret& secret, std::string_view value) {
  if (!value.empty() || secret.optional) return !value.empty();
  throw sys::Error(source_text(secret) + " gives no value",
                   "provide one, or set \"optional\": true to run without it");
}

sys::Error about(const config::Secret& secret, const sys::Error& error) {
  return sys::Error(fmt::format("{}: the secret {}: {}", secret.source, secret.name, error.what()),
                    error.remedy());
}

}  // namespace

std::string source_text(const config::Secret& secret) {
  if (!secret.from_file.empty()) return "the file " + secret.from_file;
  // Its arguments may be secret themselves.
  if (!secret.from_command.empty()) return "the command " + secret.from_command.front();
  if (secret.from_env.empty() && !secret.found_value.empty()) return secret.found_in;
  return "the variable " + (secret.from_env.empty() ? secret.name : secret.from_env);
}

SecretSources::SecretSources(const config::Settings& settings, const config::Locations& locations,
                             const sandbox::FilePlan& files)
    : settings_(settings), locations_(locations), files_(files) {}

AwsVariables aws_variables(std::string_view secret_variable) {
  constexpr std::string_view ending = "SECRET_ACCESS_KEY";
  const std::string start(secret_variable.ends_with(ending)
                              ? secret_variable.substr(0, secret_variable.size() - ending.size())
                              : "AWS_");
  return {start + "ACCESS_KEY_ID", start + "SESSION_TOKEN"};
}

std::optional<std::string> SecretSources::value_of(const config::Secret& secret) const try {
  std::string value = read(secret);
  if (!is_given(secret, value)) return std::nullopt;
  check(secret, value);
  return value;
} catch (const sys::Error& error) {
  throw about(secret, error);
}

std::optional<SecretSources::AwsCredentials> SecretSources::aws_credentials_of(
    const config::Secret& secret) const try {
  const std::string value = read(secret);
  if (!is_given(secret, value)) return std::nullopt;
  const AwsVariables names = aws_variables(secret.from_env.empty() ? secret.name : secret.from_env);
  // What a `credential_process` prints.
  const auto member = [&](const char* name) { return proxy::credentials::string_at(value, name); };
  AwsCredentials found =
      value.starts_with('{')
          ? AwsCredentials{member("/AccessKeyId"), member("/SecretAccessKey"),
                           member("/SessionToken")}
          : AwsCredentials{from_variable(names.key_id), value, from_variable(names.session_token)};
  if (const auto set = settings_.env.set.find(names.key_id);
      found.key_id.empty() && set != settings_.env.set.end()) {
    found.key_id = tidy(set->second);
  }
  if (found.key_id.empty() || found.key_id.find_first_of("/, ") != std::string::npos ||
      sys::printable(found.key_id) != found.key_id) {
    throw sys::Error("it has no valid key id",
                     fmt::format("set {}, or use the \"command\" aws configure export-credentials",
                                 names.key_id));
  }
  check(secret, found.secret);
  if (!found.session_token.empty()) check(secret, found.session_token);
  return found;
} catch (const sys::Error& error) {
  throw about(secret, error);
}

std::string SecretSources::read(const config::Secret& secret) const {
  if (!secret.from_file.empty()) return from_file(secret.from_file);
  if (!secret.from_command.empty()) return from_command(secret.from_command);
  if (!secret.from_env.empty()) return from_variable(secret.from_env);
  if (!secret.found_value.empty()) return tidy(secret.found_value);
  const auto set = settings_.env.set.find(secret.name);
  if (set != settings_.env.set.end()) return tidy(set->second);
  std::string value = from_variable(secret.name);
  for (const std::string& alias : secret.aliases) {
    if (value.empty()) value = from_variable(alias);
  }
  if (value.empty()) value = from_agent(secret);
  if (!value.empty() || secret.fallback_command.empty()) return value;
  try {
    return from_command(secret.fallback_command);
  } catch (const sys::Error& error) {
    throw sys::Error(fmt::format("the variable is not set, and {}", error.what()),
                     fmt::format("set {}, or make `{}` work", secret.name,
                                 fmt::join(secret.fallback_command, " ")));
  }
}

std::string SecretSources::from_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : tidy(value);
}

std::string SecretSources::from_file(const sys::Path& path) const {
  const auto shows_it = [&](const sandbox::Mount& mount) { return shows(mount, path); };
  if (files_.workspace.grant_of(path) != nullptr || std::ranges::any_of(files_.mounts, shows_it)) {
    throw sys::Error(path.native() + " is in a directory that the sandbox sees",
                     "move it outside the project and the shared directories");
  }
  return tidy(sys::read_file(path, limits::secret_bytes, sys::Links::refuse).value_or(""));
}

std::string SecretSources::from_command(const std::vector<std::string>& command) const {
  const sys::Captured result =
      sys::capture(host_command(command, files_.writable, "the secret's \"command\""),
                   limits::secret_command_time, limits::secret_bytes);
  if (result.status == 0) return tidy(result.output);
  // What it printed stays unsaid: a script that traces itself shows the value there.
  throw sys::Error(fmt::format("{} exited with status {}", command.front(), result.status),
                   "run the command yourself to see why");
}

std::string SecretSources::from_agent(const config::Secret& secret) const {
  for (const config::Login& login : settings_.logins) {
    if (login.supplies != secret.name) continue;
    const auto file =
        sys::read_file(directory_of(login) / login.file, agent_file_bytes, sys::Links::follow);
    // Most users have no key there, and need not wait for the file to be parsed.
    if (!file || file->find(login.access.substr(login.access.rfind('/') + 1)) == file->npos)
      continue;
    std::string value = tidy(proxy::credentials::string_at(*file, login.access));
    if (!value.empty()) return value;
  }
  return {};
}

sys::Path SecretSources::directory_of(const config::Login& login) const {
  const std::string moved = from_variable(login.directory_variable);
  return moved.starts_with('/') ? sys::Path(moved) : locations_.real_home / login.directory;
}

}  // namespace devbox::runtime
