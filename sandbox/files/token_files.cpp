#include "sandbox/files/token_files.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "config/tokens.hpp"
#include "sys/error.hpp"
#include "sys/shortage.hpp"
#include "sys/text.hpp"
#include "workspace/rules/names.hpp"
#include "workspace/rules/secret_text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

/// A larger file is a bundle or a binary, and is not searched for names or tokens.
constexpr std::size_t script_bytes = 256 << 10;

/// What a tool has made or installed there is full of hashes, and too much to read at each launch.
bool is_installed(const Path& path) {
  const std::string name = path.filename();
  return name == "node_modules" || name == ".venv" || name == ".git" || name == "__pycache__" ||
         name.ends_with(".lock") || name.find("-lock.") != name.npos;
}

/// Spares a launch the reading of a skill's texts, schemas and pictures.
bool may_hold_token(const std::filesystem::directory_entry& entry) {
  static const auto assets = sys::split(".md .xsd .html .css .svg .png .jpg .pdf .ttf .woff2", ' ');
  std::error_code error;
  return entry.is_regular_file(error) &&
         (std::ranges::count(assets, entry.path().extension().native()) == 0 ||
          workspace::is_secret_name(entry.path().filename().native()));
}

}  // namespace

std::string script_text(const Path& file) try {
  std::string text = sys::read_file(file, script_bytes, sys::Links::follow).value_or("");
  return text.find('\0') == text.npos ? text : "";
} catch (const sys::Shortage&) {
  throw;
} catch (const sys::Error&) {
  return {};
}

bool is_withheld(const Layout& layout, const Path& file, CommitIds ids) {
  const sys::ResolvedPath route = sys::ResolvedPath::of(file);
  if (!S_ISREG(route.mode) || layout.shows(route.end)) return false;
  if (workspace::is_secret_name(route.end.filename().native())) return true;
  // Instructions are meant for the model, whatever they hold.
  const std::string text = route.end.extension() == ".md" ? "" : script_text(route.end);
  if (workspace::is_private_key(text)) return true;
  if (ids == CommitIds::expected) {
    return std::ranges::any_of(sys::split(text, '"'), [](std::string_view word) {
      return (word.size() != 40 || word.find_first_not_of("0123456789abcdef") != word.npos) &&
             config::code_holds_token(word);
    });
  }
  return config::code_holds_token(text);
}

std::vector<Path> withheld_in(const Layout& layout, const Path& directory, CommitIds ids) {
  std::vector<Path> names;
  std::error_code error;
  using Walk = std::filesystem::recursive_directory_iterator;
  for (Walk entry(directory, std::filesystem::directory_options::skip_permission_denied, error);
       entry != Walk(); entry.increment(error)) {
    if (is_installed(*entry)) {
      entry.disable_recursion_pending();
    } else if (may_hold_token(*entry) && is_withheld(layout, *entry, ids)) {
      names.push_back(entry->path().lexically_relative(directory));
    }
  }
  return names;
}

void cover_withheld(Layout& layout, const std::vector<Path>& names, const Path& directory,
                    const Path& inside) {
  for (const Path& name : names) {
    const Path real = sys::ResolvedPath::of(directory / name).end;
    if (layout.shows(real)) layout.add({Mount::Kind::cover, real, {}, {}, 0444});
    if (!inside.empty()) layout.add({Mount::Kind::cover, inside / name, {}, {}, 0444});
  }
}

}  // namespace devbox::sandbox
