#include "sandbox/files/stores.hpp"

#include <unistd.h>

#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

constexpr std::string_view below_home =
    ".ssh .gnupg .netrc .git-credentials .git-credential-cache .password-store .pki .pgpass "
    ".my.cnf .aws .azure .kube .docker .oci .boto .s3cfg .vault-token .terraformrc "
    ".terraform.d/credentials.tfrc.json .pulumi/credentials.json .fly/config.yml .databrickscfg "
    ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .pypirc .cargo/credentials .cargo/credentials.toml "
    ".gem/credentials .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties "
    ".composer/auth.json "
    ".cache/huggingface/token .cache/keepassxc .keepass .mozilla .thunderbird .Xauthority "
    ".bash_history .zsh_history .claude.json .claude/.credentials.json .claude/projects "
    ".claude/ide .claude/backups .claude/history.jsonl .codex/auth.json .codex/.credentials.json "
    ".gemini/mcp-oauth-tokens.json .codex/sessions "
    ".gemini/oauth_creds.json .pi/agent/auth.json";
constexpr std::string_view below_config =
    "gh hub glab-cli gcloud doctl hcloud rclone op sops git/credentials containers/auth.json "
    "github-copilot keepassxc KeePass Bitwarden 1Password google-chrome chromium BraveSoftware "
    "microsoft-edge mozilla pnpm/rc pnpm/auth.ini pnpm/config.yaml pypoetry/auth.toml "
    "composer/auth.json";
constexpr std::string_view below_data =
    "keyrings kwalletd opencode/auth.json opencode/mcp-auth.json uv/credentials";
constexpr std::string_view below_etc =
    "shadow shadow- gshadow gshadow- krb5.keytab ssl/private apt/auth.conf apt/auth.conf.d "
    "ssh/ssh_host_rsa_key ssh/ssh_host_ecdsa_key ssh/ssh_host_ed25519_key wireguard kubernetes "
    "rancher";
/// Variables that move a store, each with the store's name below the variable's value.
constexpr std::pair<const char*, const char*> moved[] = {
    {"GNUPGHOME", ""},
    {"KUBECONFIG", ""},
    {"DOCKER_CONFIG", ""},
    {"GH_CONFIG_DIR", ""},
    {"CLOUDSDK_CONFIG", ""},
    {"AZURE_CONFIG_DIR", ""},
    {"PASSWORD_STORE_DIR", ""},
    {"AWS_SHARED_CREDENTIALS_FILE", ""},
    {"CARGO_HOME", "credentials"},
    {"CARGO_HOME", "credentials.toml"},
    {"PNPM_CONFIG_HOME", "auth.ini"},
    {"PNPM_CONFIG_HOME", "config.yaml"},
    {"GRADLE_USER_HOME", "gradle.properties"},
    {"CLAUDE_CONFIG_DIR", ".credentials.json"},
    {"CLAUDE_CONFIG_DIR", ".claude.json"},
    {"CODEX_HOME", "auth.json"},
    {"GEMINI_CLI_HOME", ".gemini/oauth_creds.json"},
    {"PI_CODING_AGENT_DIR", "auth.json"},
};

/// The absolute path that a variable holds, or an empty one.
Path path_in(const Environment& host, const char* name) {
  const auto found = host.find(name);
  return found != host.end() && found->second.starts_with('/') ? Path(found->second) : Path();
}

}  // namespace

std::vector<Path> logins_in_project(const config::Locations& locations, const Environment& host) {
  std::vector<Path> logins;
  for (const auto& [name, file] : moved) {
    const Path base = path_in(host, name);
    if (*file != '\0' && !base.empty() && sys::is_within(base, locations.project))
      logins.push_back((base / file).lexically_normal());
  }
  return logins;
}

std::vector<Store> find_stores(const config::Locations& locations, const Environment& host) {
  std::vector<Store> stores;
  // The second is the home that packaging/devbox-container gives its container.
  for (const Path& own : {locations.state, locations.state.parent_path() / "devbox-container",
                          locations.user_config.parent_path(), locations.user_config,
                          locations.organisation_policy.parent_path()}) {
    stores.push_back({sys::ResolvedPath::of(own), true});
  }
  const auto add_all = [&](const Path& base, std::string_view names) {
    if (base.empty()) return;
    for (const std::string_view name : sys::split(names, ' ')) {
      Path path = base / name;
      const bool readable = ::access(path.c_str(), R_OK) == 0;
      stores.push_back(
          {readable ? sys::ResolvedPath::of(path) : sys::ResolvedPath{.end = std::move(path)}});
    }
  };
  add_all(locations.real_home, below_home);
  add_all(locations.real_home / ".config", below_config);
  add_all(path_in(host, "XDG_CONFIG_HOME"), below_config);
  add_all(locations.real_home / ".local/share", below_data);
  add_all(path_in(host, "XDG_DATA_HOME"), below_data);
  add_all("/etc", below_etc);
  for (const auto& [name, file] : moved) {
    // A project may point a variable at a file of its own, which makes that no store of the host.
    const Path base = path_in(host, name);
    if (!base.empty() && !sys::is_within(base, locations.project)) add_all(base, file);
  }
  return stores;
}

}  // namespace devbox::sandbox
