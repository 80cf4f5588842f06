#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

/// What makes the programs inside a sandbox trust its run's authority.
namespace devbox::certs {

class Authority;
class Roots;

/// Where distributions keep the bundle of their roots.
inline constexpr std::array system_bundle_paths = {
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Gentoo, NixOS
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL
    "/etc/pki/tls/certs/ca-bundle.crt",                   // Fedora, RHEL
    "/etc/pki/tls/cert.pem",                              // Fedora, RHEL
    "/etc/ssl/ca-bundle.pem",                             // openSUSE
    "/etc/ssl/cert.pem",                                  // Alpine, Arch
};

// The variables name files of devbox's own: a mount over the system's bundle falls off when the
// host updates that file.
inline constexpr const char* bundle_path = "/run/devbox/ca-bundle.pem";
inline constexpr const char* authority_path = "/run/devbox/ca.pem";
/// Only a run with containers or an image has this one, for a Java that is not the host's.
inline constexpr const char* java_path = "/run/devbox/cacerts";

enum class Store {
  bundle,     ///< The authority and the host's roots, as PEM.
  authority,  ///< The authority alone, as PEM.
  java,       ///< The authority and the host's roots, as a Java key store.
  nss,        ///< The authority alone, as the database that Chromium reads.
};

/// A file inside the sandbox.
struct TrustFile {
  /// Under /run/devbox or the home directory, or a file of the host with its links resolved.
  std::string path;
  Store store;
};

std::vector<TrustFile> trust_files(const std::string& home);

/// The variables, by name and value, that point clients at those files. `all_intercepted` says that
/// no client can meet an origin's own certificate.
std::vector<std::pair<std::string, std::string>> trust_variables(bool all_intercepted);

std::string store_content(Store store, const Authority& authority, const Roots& roots);

}  // namespace devbox::certs
