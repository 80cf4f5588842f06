#include "sandbox/vm/kernel.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "config/limits.hpp"
#include "sandbox/step.hpp"
#include "sys/process.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox::vm {
namespace {

using namespace std::literals;
using sys::Path;

constexpr const char* remedy =
    "unpack a distribution's kernel package (dpkg -x linux-image-*.deb DIR), and name its "
    "DIR/boot/vmlinuz-* as \"vm\": {\"kernel\": ...} in your own config";

// Offsets in a bzImage, from the kernel's Documentation/arch/x86/boot.rst.
constexpr std::size_t sector = 512;
constexpr std::size_t setup_sectors_at = 0x1f1;
constexpr std::size_t signature_at = 0x202;
constexpr std::size_t version_at = 0x20e;
constexpr std::size_t payload_at = 0x248;
constexpr std::size_t payload_size_at = 0x24c;

template <typename Number>
Number number_at(std::string_view bytes, std::size_t offset) {
  Number number = 0;
  if (offset < bytes.size()) bytes.copy(reinterpret_cast<char*>(&number), sizeof number, offset);
  return number;
}

std::string release_of(const Path& image) {
  const sys::Descriptor file = sys::open_at(AT_FDCWD, image, O_RDONLY, sys::Links::follow);
  std::string start(0x10000 + 2 * sector, '\0');
  if (!file || ::read(file.get(), start.data(), start.size() - 1) < 0)
    sys::throw_errno("cannot read the kernel " + image.native(), remedy);
  if (start.compare(signature_at, 4, "HdrS") != 0)
    throw sys::Error(image.native() + " is not a Linux kernel for x86", remedy);
  const std::string_view version = &start[sector + number_at<std::uint16_t>(start, version_at)];
  return std::string(version.substr(0, version.find(' ')));
}

Path newest_of_host() {
  std::vector<Path> images = sys::children_of("/boot");
  for (const Path& modules : sys::children_of("/lib/modules"))
    images.push_back(modules / "vmlinuz");
  std::erase_if(images, [](const Path& image) {
    return !image.filename().native().starts_with("vmlinuz") || ::access(image.c_str(), R_OK) != 0;
  });
  if (images.empty()) throw sys::Error("the VM needs a kernel, and /boot has none to read", remedy);
  return *std::ranges::max_element(images, [](const Path& one, const Path& other) {
    return ::strverscmp(one.c_str(), other.c_str()) < 0;
  });
}

/// The program that unpacks `bytes`, or nothing.
const char* unpacker_of(std::string_view bytes) {
  for (const auto& [magic, program] : {std::pair{"\x02\x21\x4c\x18"sv, "lz4"},
                                       {"\x28\xb5\x2f\xfd"sv, "zstd"},
                                       {"\xfd\x37zXZ"sv, "xz"},
                                       {"\x1f\x8b"sv, "gzip"}}) {
    if (bytes.starts_with(magic)) return program;
  }
  return nullptr;
}

/// Empty if that fails.
std::string unpack(std::string_view bytes, std::span<const Path> writable) {
  const char* name = unpacker_of(bytes);
  const auto program = name != nullptr ? sys::find_host_program(name, writable) : std::nullopt;
  if (!program) return {};
  const sys::Descriptor input = sys::memory_file(bytes);
  sys::Captured result =
      sys::capture({*program, {name, "-dc"}, {}, {input.get()}}, config::limits::vm_boot_time,
                   config::limits::vm_kernel_bytes);
  return result.status == 0 ? std::move(result.output) : "";
}

std::string read_whole(const Path& file) {
  return sys::read_file(file, config::limits::vm_kernel_bytes, sys::Links::follow).value_or("");
}

/// As the kernel spells it. Empty for a file that is no module.
std::string module_name(const Path& file) {
  std::string name = file.filename();
  name.resize(name.find(".ko") == std::string::npos ? 0 : name.find(".ko"));
  std::ranges::replace(name, '-', '_');
  return name;
}

/// The guest checks no signature and runs no tracer, and both take long under emulation.
void lighten(std::string& module) {
  constexpr std::string_view signature_end = "~Module signature appended~\n";
  if (module.ends_with(signature_end)) module.resize(module.size() - signature_end.size());
  if (const std::size_t at = module.rfind("\0.BTF\0"sv); at != std::string::npos)
    module[at + 1] = '_';
}

/// Follows the modules' own lists, since an unpacked package has no modules.dep.
class LoadOrder {
 public:
  LoadOrder(const Path& directory, std::span<const Path> writable)
      : directory_(directory), writable_(writable) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory / "kernel"))
      files_[module_name(entry.path())] = entry.path();
    const std::string built_in = read_whole(directory / "modules.builtin");
    for (const std::string_view line : sys::split(built_in, '\n')) met_.insert(module_name(line));
    met_.insert("");
  }

  void add(std::string_view spelling) {
    const std::string name = module_name(std::string(spelling) + ".ko");
    if (!met_.insert(name).second) return;
    if (!files_.contains(name))
      throw sys::Error(fmt::format("{} has no module {}", directory_.native(), name), remedy);
    std::string module = read_whole(files_[name]);
    if (const char* unpacker = unpacker_of(module)) {
      module = unpack(module, writable_);
      if (module.empty())
        throw sys::Error(fmt::format("cannot unpack {} with {}", files_[name].native(), unpacker),
                         fmt::format("install {}", unpacker));
    }
    constexpr std::string_view label = "\0depends="sv;
    if (const std::size_t at = module.find(label); at != std::string::npos) {
      for (const std::string_view needed : sys::split(&module[at + label.size()], ',')) add(needed);
    }
    lighten(module);
    modules.push_back(std::move(module));
  }

  std::vector<std::string> modules;

 private:
  const Path& directory_;
  std::span<const Path> writable_;
  std::map<std::string, Path> files_;
  std::set<std::string> met_;
};

}  // namespace

Kernel Kernel::find(const Path& chosen, std::span<const Path> writable) {
  const auto checked = [&](const Path& path) {
    const auto route = sys::ResolvedPath::of(path);
    if (route.has_link_in(writable) || sys::is_within_any(route.end, writable)) {
      throw sys::Error("a sandbox can change the VM's kernel, " + path.native(),
                       "move it out of the project and the other writable directories");
    }
    return route.end;
  };
  const Path image = checked(chosen.empty() ? newest_of_host() : chosen);
  const std::string release = release_of(image);
  const Path top = image.parent_path().parent_path();
  for (const Path& all :
       {top / "lib/modules", top / "usr/lib/modules", top, Path("/lib/modules")}) {
    if (sys::is_present(all / release / "kernel")) return {image, checked(all / release)};
  }
  throw sys::Error(fmt::format("the kernel {} has no modules in {}", image.native(),
                               (top / "lib/modules" / release).native()),
                   remedy);
}

std::string Kernel::boot_image(std::span<const Path> writable) const {
  std::string packed = read_whole(image);
  const std::size_t start = (number_at<std::uint8_t>(packed, setup_sectors_at) + 1) * sector +
                            number_at<std::uint32_t>(packed, payload_at);
  std::string_view payload = std::string_view(packed).substr(
      std::min(start, packed.size()), number_at<std::uint32_t>(packed, payload_size_at));
  // The kernel's build appends the unpacked size, which only gzip's format has itself.
  if (payload.size() > 4 && !payload.starts_with("\x1f\x8b")) payload.remove_suffix(4);
  std::string elf = unpack(payload, writable);
  // QEMU enters an ELF file where its note XEN_ELFNOTE_PHYS32_ENTRY says.
  if (elf.find("\x12\0\0\0Xen\0"sv) == std::string::npos) return packed;
  return elf;
}

std::vector<std::string> Kernel::load_order(std::span<const std::string_view> names,
                                            std::span<const Path> writable) const {
  LoadOrder order(modules, writable);
  for (const std::string_view name : names) order.add(name);
  return std::move(order.modules);
}

}  // namespace devbox::sandbox::vm
