#include "certs/trust.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "certs/authority.hpp"
#include "certs/java_store.hpp"
#include "certs/nss_store.hpp"
#include "certs/roots.hpp"
#include "sys/text.hpp"

namespace devbox::certs {
namespace {

namespace fs = std::filesystem;

void cover(std::vector<TrustFile>& files, const fs::path& host_file, Store store) {
  std::error_code error;
  if (!fs::is_regular_file(host_file, error)) return;
  const std::string real = fs::canonical(host_file, error);
  if (!error && std::ranges::find(files, real, &TrustFile::path) == files.end()) {
    files.push_back({real, store});
  }
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Java's own variable for a trust store makes every JVM print a notice, so the files are covered:
/// the distribution's, and those of the installations that `JAVA_HOME` and `PATH` select.
void cover_java(std::vector<TrustFile>& files) {
  cover(files, "/etc/ssl/certs/java/cacerts", Store::java);  // Debian, Ubuntu, Arch
  cover(files, "/etc/pki/java/cacerts", Store::java);        // Fedora, RHEL
  const auto cover_installation = [&](const fs::path& root) {
    if (!root.is_absolute()) return;
    cover(files, root / "lib/security/cacerts", Store::java);
    cover(files, root / "jre/lib/security/cacerts", Store::java);  // JDK 8
  };
  cover_installation(variable("JAVA_HOME"));
  for (const fs::path directory : sys::split(variable("PATH"), ':')) {
    std::error_code error;
    if (!fs::exists(directory / "java", error)) continue;
    cover_installation(fs::canonical(directory / "java", error).parent_path().parent_path());
    return;
  }
}

}  // namespace

std::vector<TrustFile> trust_files(const std::string& home) {
  std::vector<TrustFile> files{{bundle_path, Store::bundle},
                               {authority_path, Store::authority},
                               {home + "/.pki/nssdb/cert9.db", Store::nss}};
  cover_java(files);
  for (const char* bundle : system_bundle_paths) cover(files, bundle, Store::bundle);
  return files;
}

std::vector<std::pair<std::string, std::string>> trust_variables(bool all_intercepted) {
  // npm parses its file anew for each connection, which takes 25 ms with the host's roots in it.
  std::vector<std::pair<std::string, std::string>> variables{
      {"NODE_EXTRA_CA_CERTS", authority_path},
      {"npm_config_cafile", all_intercepted ? authority_path : bundle_path}};
  for (const char* name :
       {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO",
        "CARGO_HTTP_CAINFO", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "AWS_CA_BUNDLE",
        "NIX_SSL_CERT_FILE", "CONDA_SSL_VERIFY"}) {
    variables.emplace_back(name, bundle_path);
  }
  return variables;
}

std::string store_content(Store store, const Authority& authority, const Roots& roots) {
  switch (store) {
    case Store::bundle: return authority.pem() + roots.pem();
    case Store::java: return java_store({authority.pem(), roots.pem()});
    case Store::nss: return nss_store(authority.pem());
    case Store::authority: break;
  }
  return authority.pem();
}

}  // namespace devbox::certs
