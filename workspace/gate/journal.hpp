#pragma once

#include <map>
#include <string>
#include <string_view>

#include "sys/file.hpp"

namespace devbox::workspace {

/// A map that lasts in a file of devbox's state, to which several runs append: the name of the
/// format, then keys and values, as fields. The latest `limits::remembered_files` are kept.
class Journal {
 public:
  Journal(const sys::Path& file, std::string_view format);

  /// Null if there is none.
  const std::string* find(const std::string& key) const;
  const std::map<std::string, std::string>& entries() const { return entries_; }

  /// If the disk takes no more, it holds for this run.
  void set(const std::string& key, const std::string& value);
  void set_for_this_run(const std::string& key, const std::string& value) { entries_[key] = value; }

 private:
  std::string format_;
  std::map<std::string, std::string> entries_;
  sys::Descriptor appending_;
};

}  // namespace devbox::workspace
