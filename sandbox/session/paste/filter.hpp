#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sys/file.hpp"

namespace devbox::sandbox {

/// Brings images into the sandbox. Each function returns the copy's path there, or nothing.
class ImageSource {
 public:
  virtual ~ImageSource() = default;

  virtual std::optional<sys::Path> from_clipboard() = 0;
  /// `path` is absolute or starts with `~/`.
  virtual std::optional<sys::Path> from_file(const std::string& path) = 0;
  /// The user's paste of `path` is not followed, since the sandbox may have chosen it.
  virtual void refuse(const std::string& path) = 0;
};

/// Turns the user's paste of an image, or of its path, into a paste of a copy's path. It acts on
/// what the terminal sends for Ctrl-V and for a bracketed paste, which no program can have it send.
class PasteFilter {
 public:
  /// `images` must outlive it.
  explicit PasteFilter(ImageSource& images) : images_(images) {}

  /// Appends the terminal's `bytes` to `out`. Holds back the start of a paste that may be a path.
  void pass_input(std::string_view bytes, std::string& out);
  /// The sandbox has put this on the clipboard: OSC 52's parameters.
  void note_copy(std::string_view parameters);

 private:
  std::string with_copies(std::string_view text);

  ImageSource& images_;
  std::optional<std::string> paste_;
  /// The letters and digits of all that the sandbox has copied; nothing once that is unknown.
  std::optional<std::string> copied_ = "";
};

}  // namespace devbox::sandbox
