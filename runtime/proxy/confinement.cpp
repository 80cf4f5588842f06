#include "runtime/proxy/confinement.hpp"

#include <dlfcn.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <span>

#include "sandbox/allow_lists.hpp"
#include "sandbox/landlock.hpp"

#ifdef DEVBOX_SANITIZED
#include <sanitizer/common_interface_defs.h>
#endif

namespace devbox::runtime {
namespace {

using sys::Path;

/// Where libraries and certificates are, or where the links to them lead.
constexpr std::array system_directories{
    "/usr", "/lib",       "/lib64",     "/etc",
    "/opt", "/nix/store", "/gnu/store", "/var/lib/ca-certificates"};

/// Those that the proxy loads on first use.
constexpr std::array late_libraries{"libhs.so.5", "libz.so.1", "libbrotlidec.so.1", "libzstd.so.1"};

/// Landlock cannot take a part out of a tree, so the way down to one is granted around it.
void add_around(std::vector<Path>& readable, const Path& path, const std::vector<Path>& kept) {
  const auto holds = [&](const Path& part) { return sys::is_within(part, path); };
  if (std::ranges::none_of(kept, holds)) return readable.push_back(path);
  if (std::ranges::count(kept, path) > 0) return;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (!entry.is_symlink(error)) add_around(readable, entry, kept);
  }
}

/// The directories of `LD_LIBRARY_PATH`, of the program's run path, and the loader's own.
std::vector<Path> library_directories() {
  void* program = ::dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo size{};
  if (::dlinfo(program, RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector<Dl_serinfo> list(size.dls_size / sizeof size + 1, size);
  if (::dlinfo(program, RTLD_DI_SERINFO, list.data()) != 0) return {};
  std::vector<Path> directories;
  for (const Dl_serpath& entry : std::span(+list[0].dls_serpath, size.dls_cnt))
    directories.emplace_back(entry.dls_name);
  return directories;
}

/// A library that may lie elsewhere than in the system's directories has to be loaded now.
void load_stray_libraries(const std::vector<Path>& kept) {
  const std::vector<Path> directories = library_directories();
  for (const char* name : late_libraries) {
    Path found;
    std::error_code absent;
    for (const Path& directory : directories) {
      if (found.empty()) found = std::filesystem::canonical(directory / name, absent);
    }
    const auto holds_it = [&](const Path& outer) { return sys::is_within(found, outer); };
    if (std::ranges::none_of(system_directories, holds_it) || std::ranges::any_of(kept, holds_it))
      ::dlopen(name, RTLD_NOW);
  }
}

}  // namespace

void confine_as_proxy(bool egress, const std::vector<Path>& kept) {
  std::vector<Path> readable;
  if (egress) {
    // OpenSSL passes over settings that it cannot read, and they may ask for more safety.
    ::OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, nullptr);
    readable.emplace_back(::X509_get_default_cert_dir());
  }
  load_stray_libraries(kept);
  for (const char* directory : system_directories) {
    std::error_code absent;
    const Path real = std::filesystem::canonical(directory, absent);
    if (!absent) add_around(readable, real, kept);
  }
#ifdef DEVBOX_SANITIZED
  // This opens the file for reports. To name the functions in one takes the program and its map.
  ::__sanitizer_get_report_path();
  readable.insert(readable.end(), {"/proc/self", "/proc/self/exe"});
#endif
  sandbox::keep_only_reading(readable);
  sandbox::keep_only_proxy_calls();
}

}  // namespace devbox::runtime
