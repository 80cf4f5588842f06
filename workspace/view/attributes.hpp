#pragma once

#include "workspace/view/files.hpp"

namespace devbox::workspace::view {

/// Modes, times, sizes and extended attributes. Failures throw `std::system_error`.
class Attributes {
 public:
  /// All must outlive it.
  Attributes(Gate& gate, Nodes& nodes, Resolver& resolver, Files& files)
      : gate_(gate), nodes_(nodes), resolver_(resolver), files_(files) {}

  fuse_attr_out set(Node& node, const fuse_setattr_in& change);
  /// The error of access(2), or zero.
  int access(Node& node, int mask);
  std::string link_text(Node& node);
  fuse_kstatfs file_system(Node& node);

  /// Only those of `user.` pass, and only on ordinary files and directories.
  static bool is_supported(std::string_view attribute) { return attribute.starts_with("user."); }
  /// With an empty `attribute`, the list of their names. Nothing if there is no such attribute.
  std::optional<std::string> get_extended(Node& node, std::string_view attribute);
  /// Without a `value`, removes it.
  void set_extended(Node& node, std::string_view attribute, std::optional<std::string_view> value,
                    int flags);

 private:
  /// The host's file of an ordinary node, by a descriptor that may be `O_PATH`.
  struct Target {
    int file = -1;
    sys::Descriptor own;
    std::optional<Entry> entry;  ///< Instead, if the gate decides about it.
  };
  Target reach(Node& node, bool to_change);
  void set_checked(const Entry& entry, const fuse_setattr_in& change);

  Gate& gate_;
  Nodes& nodes_;
  Resolver& resolver_;
  Files& files_;
};

}  // namespace devbox::workspace::view
