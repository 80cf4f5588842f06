#include "sandbox/session/paste/images.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "config/glob.hpp"
#include "sandbox/files/channels.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

constexpr std::size_t image_bytes = 64 << 20;
constexpr std::chrono::seconds clipboard_time{5};

/// The ending for an image of a kind that models take, or nothing.
std::string_view ending_of(std::string_view image) {
  if (image.starts_with("\x89PNG\r\n\x1a\n")) return ".png";
  if (image.starts_with("\xff\xd8\xff")) return ".jpg";
  if (image.starts_with("GIF87a") || image.starts_with("GIF89a")) return ".gif";
  return image.starts_with("RIFF") && image.substr(4).find("WEBP") == 4 ? ".webp" : "";
}

bool has_image_name(const Path& path) {
  const std::string ending = sys::lowercase(path.extension().native());
  return std::ranges::count(sys::split(".png .jpg .jpeg .gif .webp", ' '), ending) > 0;
}

}  // namespace

PastedImages::PastedImages(const FilePlan& files, const Path& root,
                           std::function<void(const std::string&)> tell)
    : files_(files),
      tell_(std::move(tell)),
      directory_(sys::open_at(AT_FDCWD, root / Path(channel_directory).relative_path(),
                              O_PATH | O_DIRECTORY, sys::Links::follow)) {}

std::optional<Path> PastedImages::from_clipboard() try {
  const Environment host = host_environment();
  const bool wayland = !variable(host, "WAYLAND_DISPLAY").empty();
  const bool x11 = !variable(host, "DISPLAY").empty();
  std::vector<std::string> command{"wl-paste", "--no-newline", "--type", "image/png"};
  auto program = wayland ? sys::find_host_program("wl-paste", files_.writable) : std::nullopt;
  if (!program && x11) {
    command = {"xclip", "-selection", "clipboard", "-target", "image/png", "-out"};
    program = sys::find_host_program("xclip", files_.writable);
  }
  if (!program) {
    if (wayland || x11)
      tell_(fmt::format("to paste images, install {}", wayland ? "wl-clipboard" : "xclip"));
    return std::nullopt;
  }
  return store(sys::capture({*program, command, sys::host_environment(files_.writable)},
                            clipboard_time, image_bytes)
                   .output);
} catch (const sys::Error& error) {
  tell_(std::string("cannot paste from the clipboard: ") + error.what());
  return std::nullopt;
}

std::optional<Path> PastedImages::from_file(const std::string& path) try {
  return store(read_image(path));
} catch (const sys::Error& error) {
  tell_(std::string("cannot paste an image: ") + error.what());
  return std::nullopt;
}

void PastedImages::refuse(const std::string& path) {
  if (!has_image_name(path)) return;
  tell_(path + " is not pasted as an image, since the sandbox may have put that on the clipboard");
}

/// Empty for what the sandbox has its own view of, what the policy hides, and what a link of the
/// sandbox's leads to.
std::string PastedImages::read_image(const std::string& path) const {
  if (!has_image_name(path)) return {};
  const auto route =
      sys::ResolvedPath::of(config::expand_path(path, files_.workspace.locations.home, "/"));
  const auto hides = [&](const std::string& glob) {
    for (Path at = route.end; at.has_relative_path(); at = at.parent_path()) {
      if (config::Glob(glob).matches(glob.starts_with('/') ? at.native() : at.filename().native()))
        return true;
    }
    return false;
  };
  if (route.has_link_in(files_.writable) || files_.workspace.grant_of(route.end) != nullptr ||
      std::ranges::any_of(files_.workspace.hide, hides)) {
    return {};
  }
  return sys::read_file(route.end, image_bytes, sys::Links::refuse).value_or("");
}

std::optional<Path> PastedImages::store(std::string_view image) {
  if (ending_of(image).empty()) return std::nullopt;
  const std::string name = fmt::format("pasted-{}{}", ++count_, ending_of(image));
  const sys::Descriptor file =
      sys::open_at(directory_.get(), name, O_WRONLY | O_CREAT | O_EXCL, sys::Links::refuse, 0600);
  if (!file || !sys::write_all(file.get(), image)) sys::throw_errno("cannot write " + name);
  return Path(channel_directory) / name;
}

}  // namespace devbox::sandbox
