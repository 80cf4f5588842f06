#include "sandbox/image/manifest.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "config/json.hpp"
#include "config/limits.hpp"
#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"

namespace devbox::sandbox::image {
namespace {

using config::Json;
using sys::Descriptor;

constexpr int most_nested_indexes = 3;
constexpr std::size_t most_layers = 256;

std::string own_architecture() {
  utsname system{};
  ::uname(&system);
  const std::string name = static_cast<const char*>(system.machine);
  return name == "x86_64" ? "amd64" : name == "aarch64" ? "arm64" : name;
}

/// An empty value in place of one that is missing.
const Json& member(const Json& object, std::string_view name) {
  static const Json none;
  const Json* found = object.find(name);
  return found != nullptr ? *found : none;
}

std::string digest_of(const Descriptor& file) {
  const auto size = static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END));
  if (size == 0) return sys::sha256_hex({});
  void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (bytes == MAP_FAILED) sys::throw_errno("cannot read a part of it");
  std::string digest = sys::sha256_hex({static_cast<const char*>(bytes), size});
  ::munmap(bytes, size);
  return digest;
}

Json parse(const Descriptor& file, const char* name) {
  ::lseek(file.get(), 0, SEEK_SET);
  auto text = sys::read_all(file.get(), config::limits::image_document_bytes);
  if (!text) sys::throw_errno(fmt::format("cannot read its {}", name));
  return config::Document(name, *std::move(text)).root();
}

/// skopeo matches keys by Unicode's case folding, where the last letter of "urls" has a third form.
bool has_urls(const Json& value) {
  return (value.kind == Json::Kind::array && !value.items.empty() &&
          sys::lowercase(value.name).starts_with("url")) ||
         std::ranges::any_of(value.items, has_urls);
}

class Reader {
 public:
  explicit Reader(const sys::Path& directory)
      : root_(sys::open_at(AT_FDCWD, directory, O_PATH, sys::Links::follow)) {}

  Manifest read() {
    if (const Descriptor index = open("index.json")) {
      read_oci(index, 0);
    } else if (const Descriptor file = open("manifest.json")) {
      const Json list = parse(file, "manifest");
      list.kind == Json::Kind::array && !list.items.empty() ? read_docker(list.items[0])
                                                            : read_oci(file, 0);
    } else {
      throw sys::Error("it has no manifest", "make the archive with docker save or podman save");
    }
    return std::move(manifest_);
  }

 private:
  Descriptor open(const std::string& name) const {
    return sys::open_in_root(root_.get(), name, O_RDONLY);
  }

  Descriptor find_blob(const Json& descriptor) const {
    const std::string& digest = member(descriptor, "digest").text;
    const std::string hex = digest.substr(digest.find(':') + 1);
    Descriptor file = open("blobs/sha256/" + hex);
    return file ? std::move(file) : open(hex);
  }

  Descriptor blob(const Json& descriptor) const {
    Descriptor file = find_blob(descriptor);
    const std::string& digest = member(descriptor, "digest").text;
    if (!file || "sha256:" + digest_of(file) != digest)
      throw sys::Error(fmt::format("its part \"{:.80}\" is missing or damaged", digest));
    return file;
  }

  void add_layer(Descriptor layer) {
    if (manifest_.layers.size() == most_layers)
      throw sys::Error(fmt::format("it has more than {} layers", most_layers));
    manifest_.layers.push_back(std::move(layer));
  }

  void read_oci(const Descriptor& file, int depth) {
    const Json document = parse(file, "manifest");
    for (const Json& entry : member(document, "manifests").items) {
      const std::string& architecture = member(member(entry, "platform"), "architecture").text;
      if ((architecture.empty() || architecture == own_architecture()) && find_blob(entry) &&
          depth < most_nested_indexes) {
        return read_oci(blob(entry), depth + 1);
      }
    }
    if (document.find("config") == nullptr)
      throw sys::Error("it has no image for " + own_architecture());
    read_config(blob(member(document, "config")));
    for (const Json& layer : member(document, "layers").items) add_layer(blob(layer));
    manifest_.digest = digest_of(file);
  }

  /// This older format has no manifest of digests, so their list stands for one.
  void read_docker(const Json& image) {
    std::string digests;
    const auto part = [&](const Json& name) {
      Descriptor file = open(name.text);
      if (!file) sys::throw_errno(fmt::format("cannot read its part \"{:.80}\"", name.text));
      digests += digest_of(file);
      return file;
    };
    read_config(part(member(image, "Config")));
    for (const Json& layer : member(image, "Layers").items) add_layer(part(layer));
    manifest_.digest = sys::sha256_hex(digests);
  }

  void read_config(const Descriptor& file) {
    const Json config = parse(file, "configuration");
    const std::string platform =
        member(config, "os").text + "/" + member(config, "architecture").text;
    if (platform != "linux/" + own_architecture())
      throw sys::Error(fmt::format("it is for {:.80}, not linux/{}", platform, own_architecture()));
    for (const Json& entry : member(member(config, "config"), "Env").items)
      manifest_.environment.push_back(entry.text);
  }

  Descriptor root_;
  Manifest manifest_;
};

}  // namespace

Manifest read_manifest(const sys::Path& directory) { return Reader(directory).read(); }

Offer read_offer(std::string manifest) {
  const Json document = config::Document("manifest", std::move(manifest)).root();
  for (const Json& entry : member(document, "manifests").items) {
    const Json& platform = member(entry, "platform");
    const std::string& digest = member(entry, "digest").text;
    if (!digest.empty() &&
        (platform.items.empty() || (member(platform, "os").text == "linux" &&
                                    member(platform, "architecture").text == own_architecture()))) {
      return {.instance = digest};
    }
  }
  // skopeo must not take for an index what is checked here as an image.
  const auto is_index = [](const Json& item) {
    return sys::lowercase(item.name).starts_with("manife");
  };
  if (document.find("config") == nullptr || std::ranges::any_of(document.items, is_index))
    throw sys::Error("it has no image for " + own_architecture());
  if (has_urls(document)) {
    throw sys::Error("it has a part at a URL outside its registry",
                     "if you trust it, pull it yourself and use an archive from docker save");
  }
  Offer offer;
  const auto count = [&](const Json& part) {
    const auto size = sys::parse_number(member(part, "size").text);
    if (!size) throw sys::Error("its manifest lacks the size of a part");
    if (*size > config::limits::image_bytes - offer.bytes)
      throw sys::Error(fmt::format("it is larger than {} GiB", config::limits::image_bytes >> 30));
    offer.bytes += *size;
  };
  count(member(document, "config"));
  std::ranges::for_each(member(document, "layers").items, count);
  return offer;
}

}  // namespace devbox::sandbox::image
