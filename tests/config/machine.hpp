#pragma once

#include <string>
#include <vector>

#include "config/load/loader.hpp"
#include "config/policy/network_policy.hpp"
#include "config/trust/trust.hpp"
#include "tests/scratch.hpp"

namespace devbox::config {

/// A home with the project ~/lab/app in it.
struct Machine {
  Machine() { std::filesystem::create_directories(project / ".git"); }

  Locations locations() const {
    Locations result = Locations::at(home, project);
    result.organisation_policy = scratch.path() / "policy.json";
    return result;
  }

  void user(std::string_view text) const { scratch.write("home/.config/devbox/config.json", text); }
  void untrusted(std::string_view text) const { scratch.write("home/lab/app/.devbox.json", text); }
  void trusted(std::string_view text) const {
    untrusted(text);
    trust();
  }
  void trust() const {
    std::vector<std::string> notes;
    for (ProjectFile& file : read_project_files(locations(), notes)) file.trust(locations());
  }

  Settings load(const Request& request = {}) const { return load_settings(locations(), request); }

  /// The message of the failure, or nothing.
  std::string failure(const Request& request = {}) const {
    try {
      load(request);
      return {};
    } catch (const sys::Error& error) {
      return error.what();
    }
  }

  tests::Scratch scratch;
  sys::Path home = scratch.path() / "home";
  sys::Path project = home / "lab/app";
};

inline bool allows(const Settings& settings, std::string_view host, std::string_view method = "GET",
                   std::string_view path = "/") {
  return NetworkPolicy(settings.network)
      .evaluate({Protocol::https, Host::parse(host).value(), 443, method, path})
      .allowed;
}

}  // namespace devbox::config
