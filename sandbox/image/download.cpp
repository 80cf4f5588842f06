#include "sandbox/image/download.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include "config/image_reference.hpp"
#include "config/limits.hpp"
#include "sandbox/image/manifest.hpp"
#include "sandbox/step.hpp"
#include "sys/digest.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"

namespace devbox::sandbox::image {
namespace {

using sys::Path;

constexpr std::chrono::minutes longest_lookup{5};
constexpr std::chrono::hours longest_copy{2};
/// For the manifest and the signatures.
constexpr std::uint64_t spare_bytes = 4 * config::limits::image_document_bytes;

[[noreturn]] void fail_with(std::string_view errors) {
  const std::size_t message = errors.rfind("msg=");
  throw sys::Error(
      std::string(sys::trim(errors.substr(message == errors.npos ? 0 : message + 4, 600))),
      "check the name; a private registry needs `skopeo login` or `docker login`");
}

/// `reference` with `digest` in place of its own, or of its tag.
std::string pinned(const std::string& reference, const std::string& digest) {
  const std::string name = reference.substr(0, reference.find_first_of(":@", reference.rfind('/')));
  const auto result = config::full_image_reference(name + "@" + digest);
  if (!result) throw sys::Error(fmt::format("\"{:.80}\" in its index is no digest", digest));
  return *result;
}

/// Reads the manifest, and pins `reference` to it.
Offer look_up(sys::Spawn skopeo, std::string& reference) {
  skopeo.arguments = {"skopeo", "inspect", "--raw", "docker://" + reference};
  const sys::Captured result = sys::capture(std::move(skopeo), longest_lookup, spare_bytes);
  if (result.status != 0) fail_with(result.errors);
  const std::string found = pinned(reference, "sha256:" + sys::sha256_hex(result.output));
  if (reference.find('@') != reference.npos && found != reference)
    throw sys::Error("its manifest is not what its digest says");
  reference = found;
  return read_offer(result.output);
}

std::uint64_t bytes_in(const Path& directory) {
  std::uint64_t bytes = 0;
  sys::visit_tree(directory, [&](int, const std::string&, const struct stat& status) {
    bytes += static_cast<std::uint64_t>(status.st_size);
  });
  return bytes;
}

/// skopeo stores all that a registry sends, whatever the manifest says, so it is watched.
void copy(sys::Spawn skopeo, const std::string& reference, const Path& directory,
          std::uint64_t bytes) {
  const sys::Descriptor errors = sys::memory_file({});
  skopeo.arguments = {"skopeo", "copy", "--quiet", "docker://" + reference,
                      "dir:" + directory.native()};
  skopeo.descriptors = {-1, -1, errors.get()};
  const auto deadline = std::chrono::steady_clock::now() + longest_copy;
  sys::Child child = sys::spawn(skopeo);
  const sys::Descriptor watch = child.watch();
  for (bool ended = false; !ended;) {
    pollfd end{watch.get(), POLLIN};
    ended = ::poll(&end, 1, 100) > 0;
    if (bytes_in(directory) > bytes + spare_bytes)
      throw sys::Error("its registry sends more than its manifest says");
    if (std::chrono::steady_clock::now() > deadline)
      throw sys::Error(fmt::format("its download takes more than {} hours", longest_copy.count()));
  }
  if (child.wait() == 0) return;
  ::lseek(errors.get(), 0, SEEK_SET);
  fail_with(sys::read_all(errors.get(), 1 << 20).value_or("skopeo failed"));
}

void use_proxy(std::vector<std::string>& environment, std::uint16_t port) {
  std::erase_if(environment, [](const std::string& entry) {
    return sys::lowercase(entry.substr(0, entry.find('='))).ends_with("_proxy");
  });
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"})
    environment.push_back(fmt::format("{}=http://127.0.0.1:{}", name, port));
}

void check_and_copy(const sys::Spawn& skopeo, const std::string& reference, const Path& directory) {
  std::string chosen = reference;
  Offer offer = look_up(skopeo, chosen);
  if (!offer.instance.empty()) {
    chosen = pinned(chosen, offer.instance);
    offer = look_up(skopeo, chosen);
  }
  if (!offer.instance.empty()) throw sys::Error("its index leads to another index");
  copy(skopeo, chosen, directory, offer.bytes);
}

}  // namespace

void download(const std::string& reference, const Path& directory, std::span<const Path> writable,
              const Network& network) {
  const auto program = sys::find_host_program("skopeo", writable);
  if (!program) throw sys::Error("that needs skopeo", install_command("skopeo"));
  sys::Spawn skopeo{.program = *program, .environment = sys::host_environment(writable)};
  network([&](std::uint16_t proxy_port) {
    use_proxy(skopeo.environment, proxy_port);
    check_and_copy(skopeo, reference, directory);
  });
}

}  // namespace devbox::sandbox::image
