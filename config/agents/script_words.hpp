#pragma once

#include <string>
#include <string_view>
#include <vector>

/// What a script in any language says of files, as far as its words tell.
namespace devbox::config {

/// A shell reads `"$HOME"/x` as one path.
std::string without_inner_quotes(std::string script);

/// The runs of `text` that could be paths.
std::vector<std::string_view> path_like_runs(std::string_view text);

struct FileUse {
  bool reads = false;
  bool writes = false;
};

/// What `script` does with the file that its part `name` names, there or through a variable.
FileUse use_of(std::string_view script, std::string_view name);

}  // namespace devbox::config
