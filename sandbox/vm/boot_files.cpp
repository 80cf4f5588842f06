#include "sandbox/vm/boot_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <set>

#include "config/limits.hpp"
#include "sandbox/vm/agent_image.hpp"
#include "sys/digest.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox::vm {
namespace {

using sys::Path;

constexpr auto drivers =
    std::to_array<std::string_view>({"virtio_mmio", "virtio_console", "virtiofs", "virtio_net"});

/// The "newc" format of the kernel's Documentation/driver-api/early-userspace/buffer-format.rst.
class Archive {
 public:
  void add_file(const Path& path, std::string_view content) {
    Path directory;
    for (const Path& name : path.parent_path().relative_path()) {
      directory /= name;
      if (directories_.insert(directory).second) add(directory, S_IFDIR | 0755, {});
    }
    add(path.relative_path(), S_IFREG | 0755, content);
  }

  std::string finish() {
    add("TRAILER!!!", 0, {});
    return std::move(bytes_);
  }

 private:
  void add(const std::string& name, mode_t mode, std::string_view content) {
    const auto pad = [this] { bytes_.resize((bytes_.size() + 3) / 4 * 4); };
    bytes_ += "070701";
    for (const std::size_t field : std::array<std::size_t, 13>{0, mode, 0, 0, 1, 0, content.size(),
                                                               0, 0, 0, 0, name.size() + 1, 0}) {
      bytes_ += fmt::format("{:08x}", field);
    }
    bytes_ += name + '\0';
    pad();
    bytes_ += content;
    pad();
  }

  std::string bytes_;
  std::set<Path> directories_;
};

/// Those of devbox's own libraries that the agent names, and the mathematics that libstdc++ needs.
std::vector<Path> agent_libraries() {
  std::vector<Path> libraries;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* list) {
        static_cast<std::vector<Path>*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &libraries);
  const auto is_named = [](const Path& library) {
    return agent_image().find(library.filename().native() + '\0') != std::string_view::npos;
  };
  const bool has_cpp = is_named("libstdc++.so.6");
  std::erase_if(libraries, [&](const Path& library) {
    return !library.is_absolute() ||
           !(is_named(library) || (has_cpp && library.filename() == "libm.so.6"));
  });
  return libraries;
}

std::string identity_of(const Path& file) {
  struct stat status{};
  ::stat(file.c_str(), &status);
  return fmt::format("{} {} {}.{}\n", file.native(), status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

std::string make_initramfs(const Kernel& kernel, std::span<const Path> writable) {
  Archive archive;
  archive.add_file("/init", agent_image());
  for (const Path& library : agent_libraries()) {
    // Only the loader has to be where the agent says.
    const bool is_loader = library.filename().native().starts_with("ld-");
    archive.add_file(
        is_loader ? library : "/libraries" / library.filename(),
        sys::read_file(library, config::limits::vm_kernel_bytes, sys::Links::follow).value_or(""));
  }
  int count = 0;
  for (const std::string& module : kernel.load_order(drivers, writable))
    archive.add_file(fmt::format("/modules/{:02}", count++), module);
  return archive.finish();
}

/// False if it is missing.
bool mark_used(const Path& file) { return ::utimensat(AT_FDCWD, file.c_str(), nullptr, 0) == 0; }

void remove_unused(const Path& cache) {
  const auto old = std::filesystem::file_time_type::clock::now() - std::chrono::days(7);
  for (const Path& file : sys::children_of(cache)) {
    std::error_code gone;
    if (std::filesystem::last_write_time(file, gone) < old) std::filesystem::remove(file, gone);
  }
}

}  // namespace

BootFiles::BootFiles(const Kernel& source, const Path& cache) {
  constexpr std::size_t digits = 16;
  std::string inputs = identity_of(source.image);
  kernel = cache / ("kernel-" + sys::sha256_hex(inputs).substr(0, digits));
  inputs += identity_of(source.modules) + sys::sha256_hex(agent_image());
  for (const Path& library : agent_libraries()) inputs += identity_of(library);
  initramfs = cache / ("initramfs-" + sys::sha256_hex(inputs).substr(0, digits));
}

void BootFiles::make(const Kernel& source, std::span<const Path> writable) const {
  const bool has_kernel = mark_used(kernel);
  const bool has_initramfs = mark_used(initramfs);
  if (has_kernel && has_initramfs) return;
  sys::make_private_directories(kernel.parent_path());
  remove_unused(kernel.parent_path());
  if (!has_initramfs)
    sys::replace_file(initramfs, make_initramfs(source, writable), 0600, sys::Links::follow);
  if (!has_kernel) sys::replace_file(kernel, source.boot_image(writable), 0600, sys::Links::follow);
}

}  // namespace devbox::sandbox::vm
