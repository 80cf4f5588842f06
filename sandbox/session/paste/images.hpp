#pragma once

#include <functional>

#include "sandbox/files/plan.hpp"
#include "sandbox/session/paste/filter.hpp"

namespace devbox::sandbox {

/// Copies images of the host to a directory in the sandbox's memory.
class PastedImages final : public ImageSource {
 public:
  /// `root` leads to the sandbox's root, in which no command has run yet. `files` must outlive it.
  /// `tell` takes a line for the user.
  PastedImages(const FilePlan& files, const sys::Path& root,
               std::function<void(const std::string&)> tell);

  std::optional<sys::Path> from_clipboard() override;
  std::optional<sys::Path> from_file(const std::string& path) override;
  void refuse(const std::string& path) override;

 private:
  std::string read_image(const std::string& path) const;
  std::optional<sys::Path> store(std::string_view image);

  const FilePlan& files_;
  const std::function<void(const std::string&)> tell_;
  sys::Descriptor directory_;
  unsigned count_ = 0;
};

}  // namespace devbox::sandbox
