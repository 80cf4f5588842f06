#include "certs/trust.hpp"

#include <algorithm>
#include <filesystem>

#include "certs/authority.hpp"
#include "certs/roots.hpp"

namespace devbox::certs {
namespace {

namespace fs = std::filesystem;

// The variables name files of devbox's own: a mount over the system's bundle falls off when the
// host updates that file.
constexpr const char* bundle_path = "/run/devbox/ca-bundle.pem";
constexpr const char* authority_path = "/run/devbox/ca.pem";

void cover(std::vector<TrustFile>& files, const fs::path& host_file, Store store) {
  std::error_code error;
  if (!fs::is_regular_file(host_file, error)) return;
  const std::string real = fs::canonical(host_file, error);
  if (!error && std::ranges::find(files, real, &TrustFile::path) == files.end()) {
    files.push_back({real, store});
  }
}

}  // namespace

std::vector<TrustFile> trust_files() {
  std::vector<TrustFile> files{{bundle_path, Store::bundle}, {authority_path, Store::authority}};
  for (const char* bundle : system_bundle_paths) cover(files, bundle, Store::bundle);
  return files;
}

std::vector<std::pair<std::string, std::string>> trust_variables() {
  std::vector<std::pair<std::string, std::string>> variables{
      {"NODE_EXTRA_CA_CERTS", authority_path}};
  for (const char* name :
       {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO",
        "CARGO_HTTP_CAINFO", "npm_config_cafile", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
        "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE", "CONDA_SSL_VERIFY"}) {
    variables.emplace_back(name, bundle_path);
  }
  return variables;
}

std::string store_content(Store store, const Authority& authority, const Roots& roots) {
  return store == Store::bundle ? authority.pem() + roots.pem() : authority.pem();
}

}  // namespace devbox::certs
