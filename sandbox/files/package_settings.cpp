#include "sandbox/files/package_settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "config/data/profiles.hpp"
#include "config/discover/public_registries.hpp"
#include "config/discover/registry_logins.hpp"
#include "config/discover/unplaced_logins.hpp"
#include "sandbox/files/corepack.hpp"
#include "sandbox/files/named_files.hpp"
#include "sandbox/files/tool_settings.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using config::Excerpt;
using config::Fate;
using config::PackageSource;
using sys::Path;

class PackageSettings {
 public:
  PackageSettings(Layout& layout, const config::Settings& settings, const Environment& host)
      : layout_(layout), settings_(settings), host_(host) {
    // A tool whose profile extends another's reads that one's settings.
    for (const std::string& name : settings.profile.active) {
      tools_.insert(name);
      for (const std::string& base : config::extended_profiles(name)) tools_.insert(base);
    }
  }

  void add() {
    for (const PackageSource& source : sources_) {
      provide(source);
      if (source.name.empty()) continue;
      if (settings_.network.has_egress() && source.is_users) add_authorities(source);
      if (concerns(source)) report(source);
    }
    if (!settings_.network.has_egress()) return;
    const auto logins = config::find_registry_logins(
        sources_, config::read_netrc(layout_.locations(), host_, plan_.writable), host_,
        settings_.network, settings_.profile.name, setup_);
    for (const config::RegistryLogin& login : logins) {
      plan_.login_families.insert(login.family);
      plan_.environment.insert(login.variables.begin(), login.variables.end());
    }
  }

 private:
  void provide(const PackageSource& source) {
    plan_.environment.insert(source.variables.begin(), source.variables.end());
    if (source.is_system_file()) censor_settings(layout_, source.file);
    if (source.target.empty()) return;
    // Yarn stops at a variable that is missing.
    for (const std::string& name : source.excerpt.references)
      plan_.environment.emplace(name, host_.contains(name) ? config::registry_stand_in : "");
    std::string text = source.excerpt.text;
    // pnpm cannot link from the home to the project, and would put its store in the project.
    if (source.target == ".config/pnpm/rc") text += "store-dir=~/.local/share/pnpm/store\n";
    const Path target = layout_.locations().real_home / source.target;
    const bool takes_comments =
        source.syntax != Excerpt::Syntax::xml && source.syntax != Excerpt::Syntax::gradle;
    if (takes_comments && source.target.native().starts_with('.')) {
      // No tool rewrites its TOML, where a name means something else under each heading.
      const bool is_toml = source.syntax == Excerpt::Syntax::toml;
      layout_.provide_head(source.target, text,
                           is_toml ? Layout::Repeats::kept : Layout::Repeats::dropped);
    } else if (!text.empty() && !layout_.shows(target)) {
      layout_.add({Mount::Kind::cover, target, {}, std::move(text), 0444});
    }
  }

  /// Whether the run is for the tool, or has its registries.
  bool concerns(const PackageSource& source) const {
    const auto& active = settings_.profile.active;
    if (tools_.contains(source.tool)) return true;
    if (!active.empty() && !settings_.profile.credentials && !is_shared(source)) return false;
    return std::ranges::any_of(settings_.network.allow, [&](const config::Rule& rule) {
      return rule.text == '@' + source.family || rule.text == "@packages";
    });
  }

  /// The other tools of Node read npm's settings too.
  static bool is_shared(const PackageSource& source) {
    return source.tool == "npm" || source.tool.empty();
  }

  void report(const PackageSource& source) {
    const Excerpt& excerpt = source.excerpt;
    if (excerpt.mistaken_line != 0) {
      return setup_.missing(source.name,
                            fmt::format("it has a mistake in line {}", excerpt.mistaken_line),
                            "correct it, since the tool fails on it");
    }
    if (!source.target.empty() ? !excerpt.text.empty() : !source.variables.empty())
      setup_.carried(source.name, "without credentials");
    std::set<std::string> left_out;
    for (const Excerpt::Setting& setting : excerpt.settings) {
      if (setting.fate == Fate::kept) report_path(source, setting.value);
      if (setting.fate != Fate::left_out || source.target.empty()) continue;
      const std::string key =
          Excerpt::of_value(fmt::format("{}", fmt::join(setting.path, "."))).text;
      if (sys::lowercase(key).find("prox") == key.npos) {
        left_out.insert(key);
      } else if (settings_.network.has_egress() && settings_.network.upstream.url.empty()) {
        setup_.missing("the proxy of " + source.name, "all traffic passes devbox's own",
                       R"(name it in "network.upstream.url" of your config)");
      }
    }
    if (!left_out.empty()) {
      setup_.missing(fmt::format("{} of {}", fmt::join(left_out, ", "), source.name),
                     "it may hold a secret or name a program of the host",
                     "if the sandbox needs it, set it in the project's own settings of the tool");
    }
    for (const std::string& url : excerpt.urls) report_url(source, url);
    if (settings_.network.has_egress())
      config::report_unplaced_logins(source, sources_, layout_.locations().project, setup_);
  }

  /// The setting stays, so that the tool fails for want of the file and does not go on without it.
  void report_path(const PackageSource& source, const std::string& value) {
    if (!value.starts_with('/') && !value.starts_with("~/")) return;
    const Path path = config::expand_path(value, layout_.locations().home, "/");
    if (!sys::is_present(path) || layout_.shows(sys::ResolvedPath::of(path).end)) return;
    setup_.missing(fmt::format("{}, which {} names,", value, source.name),
                   "it is outside the project", grant_line(layout_, path));
  }

  void report_url(const PackageSource& source, const std::string& url) try {
    if (!settings_.network.has_egress()) return;
    const std::string what = fmt::format("the registry {} of {}", url, source.name);
    const config::Rule rule = config::Rule::parse(url);
    const auto& address = rule.host.address();
    const auto port = rule.port.value_or(url.starts_with("https") ? 443 : 80);
    if (url.find("token-withheld") != url.npos) {
      setup_.missing(what, "its path holds a token", "give the tool that token as a password");
    } else if (rule.host.text() == "localhost" ||
               (address && config::special_kind(*address) == "loopback")) {
      if (std::ranges::count(settings_.network.host_ports, port) > 0) return;
      setup_.missing(what, "the host's ports are closed",
                     fmt::format("run with --host-port {}", port));
    }
  } catch (const sys::Error&) {
    return;  // The tool's own complaint about such a URL says more.
  }

  std::string certificates_of(const Excerpt::Setting& setting) const {
    if (setting.value.find("-----BEGIN") != std::string::npos) {
      std::string pem = setting.value;
      for (auto at = pem.find("\\n"); at != pem.npos; at = pem.find("\\n", at))
        pem.replace(at, 2, "\n");
      return pem + '\n';
    }
    const Path& home = layout_.locations().home;
    bool is_users = true;
    std::string pem = config::read_users_file(config::expand_path(setting.value, home, home),
                                              plan_.writable, is_users);
    return is_users ? pem : "";
  }

  void add_authorities(const PackageSource& source) {
    for (const Excerpt::Setting& setting : source.excerpt.settings) {
      if (setting.fate != Fate::authority || setting.value.empty() || setting.value == "null")
        continue;
      const std::string pem = certificates_of(setting);
      const std::string what = fmt::format("the CA ({}) of {}", setting.path.back(), source.name);
      if (pem.find("-----BEGIN") == pem.npos) {
        if (concerns(source)) {
          setup_.missing(what, "it names no PEM file out of the sandbox's reach",
                         R"(name one in "network.upstream.ca_files" of your config)");
        }
        continue;
      }
      if (concerns(source)) setup_.carried(what, "for the tool's registries");
      for (const std::string& host : hosts_of(source.family)) plan_.authorities[host] += pem;
    }
  }

  /// Also those that only a login names, for a project's own settings to choose.
  std::set<std::string> hosts_of(const std::string& family) const {
    const auto known = config::public_hosts(family);
    std::set<std::string> hosts(known.begin(), known.end());
    std::vector<std::string> urls = config::mirrors_in(sources_, family);
    for (const PackageSource& source : sources_) {
      for (const Excerpt::Setting& setting : source.excerpt.settings) {
        if (source.family == family && source.is_users && setting.path[0].starts_with("//"))
          urls.push_back(setting.path[0]);
      }
    }
    for (const std::string& url : urls) {
      if (const auto authority = config::Authority::parse(sys::split(url, '/')[2]))
        hosts.insert(authority->host.text());
    }
    return hosts;
  }

  Layout& layout_;
  const config::Settings& settings_;
  const Environment& host_;
  std::set<std::string> tools_;
  FilePlan& plan_ = layout_.plan();
  config::UserSetup& setup_ = plan_.user_setup;
  const std::vector<PackageSource> sources_ =
      config::read_package_sources(layout_.locations(), host_, plan_.writable);
};

}  // namespace

void add_package_settings(Layout& layout, const config::Settings& settings,
                          const Environment& host) {
  PackageSettings(layout, settings, host).add();
  layout.plan().environment.emplace("pnpm_config_store_dir",
                                    layout.locations().home / ".local/share/pnpm/store");
  add_corepack(layout, host);
}

}  // namespace devbox::sandbox
