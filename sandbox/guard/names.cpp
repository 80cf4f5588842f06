#include "sandbox/guard/names.hpp"

#include <algorithm>
#include <initializer_list>

#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;
using Words = std::initializer_list<std::string_view>;
constexpr auto npos = std::string_view::npos;

bool is_one_of(std::string_view text, Words words) {
  return std::any_of(words.begin(), words.end(),
                     [&](std::string_view word) { return sys::equals_ignoring_case(text, word); });
}

bool is_dotenv(std::string_view name) {
  return sys::equals_ignoring_case(name.substr(0, 4), ".env") &&
         (name.size() == 4 || name[4] == '.');
}

bool is_variable_name(std::string_view key) {
  return !key.empty() && std::all_of(key.begin(), key.end(), [](char c) {
    const char lower = sys::to_lower(c);
    return (lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '.' ||
           c == '-';
  });
}

/// Whether the quote that is open at the start of `text` closes in it.
bool closes(std::string_view text, char quote) {
  for (std::size_t i = 0; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
    if (text[i] == quote) return true;
  }
  return false;
}

std::string dotenv_stand_in(std::string_view content) {
  std::string result;
  char open_quote = 0;
  bool continued = false;
  bool in_pem = false;
  if (content.starts_with("\xEF\xBB\xBF")) content.remove_prefix(3);
  for (const std::string_view raw : sys::split(content, '\n')) {
    const std::string_view line = sys::trim(raw);
    const bool in_value = open_quote != 0 || continued || in_pem;
    continued = line.ends_with('\\');
    in_pem = (in_pem || line.find("-----BEGIN") != npos) && line.find("-----END") == npos;
    if (open_quote != 0 && closes(line, open_quote)) open_quote = 0;
    const std::size_t equals = line.find('=');
    if (in_value || equals == npos) continue;

    const std::string_view prefix = line.starts_with("export ") ? "export " : "";
    const std::string_view key = sys::trim(line.substr(prefix.size(), equals - prefix.size()));
    const std::string_view value = sys::trim(line.substr(equals + 1));
    // A stray line of base64 ends in "=" too, but is not in one case as a key is.
    const bool padding = value.find_first_not_of('=') == npos &&
                         std::any_of(key.begin(), key.end(), [](char c) { return c >= 'a'; });
    if (!is_variable_name(key) || padding) continue;
    if (value.find_first_of("\"'`") == 0 && !closes(value.substr(1), value[0])) {
      open_quote = value[0];
    }
    result.append(prefix).append(key).append(value.empty() ? "=\n" : "=masked-by-devbox\n");
  }
  return result;
}

/// `name` less what an editor, a file manager or a person adds for a copy. Empty if it has nothing
/// of the kind.
std::string_view copied_name(std::string_view name) {
  if (name.size() < 2) return {};
  if (name.ends_with('~')) return name.substr(0, name.size() - (name.ends_with(".un~") ? 4 : 1));
  if (name.starts_with('#') && name.ends_with('#')) return name.substr(1, name.size() - 2);
  if (name.ends_with("___") && name.find("___jb_") != npos)
    return name.substr(0, name.find("___jb_"));
  const std::size_t dot = name.rfind('.');
  if (dot != npos && is_one_of(name.substr(dot + 1), {"bak", "backup", "old", "orig", "save", "swp",
                                                      "swo", "kate-swp"})) {
    return name.substr(0, dot);
  }
  const std::size_t space = name.find(' ', dot == npos ? 0 : dot);
  if (space == npos) return {};
  const std::string_view rest = name.substr(space + 1);
  const bool counts = rest.find_first_not_of("(0123456789)") == npos;
  return counts || rest.find("opy") != npos ? name.substr(0, space) : "";
}

bool is_original_secret_name(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  const std::string_view ending = dot == npos ? "" : name.substr(dot + 1);
  if (is_one_of(ending, {"pem", "key", "p12", "pfx", "kdb", "kdbx"})) return true;
  if (name.starts_with('.')) {
    if (!is_dotenv(name)) return is_one_of(name, {".git-credentials", ".netrc"});
    const auto parts = sys::split(name, '.');
    return std::none_of(parts.begin(), parts.end(), [](std::string_view part) {
      return is_one_of(part, {"example", "examples", "sample", "template", "tmpl", "tpl", "dist",
                              "defaults", "schema", "pub", "d"});
    });
  }
  const bool ssh_key =
      name.starts_with("id_") && is_one_of(name.substr(3, name.find_first_of("_.-", 3) - 3),
                                           {"rsa", "dsa", "ecdsa", "ed25519"});
  return ssh_key && ending.empty();
}

}  // namespace

bool is_secret_name(std::string_view name) {
  std::string_view original = name;
  for (auto less = copied_name(name); !less.empty(); less = copied_name(less)) original = less;
  // Editors hide their copies behind one more dot.
  const bool dotted = original.size() < name.size() && original.starts_with('.');
  return is_original_secret_name(original) ||
         (dotted && is_original_secret_name(original.substr(1)));
}

bool is_key_like_name(std::string_view name) {
  if (name.ends_with("_sk")) name.remove_suffix(3);
  return std::ranges::any_of(Words{"key", "rsa", "dsa", "ed25519", ".ppk"},
                             [&](std::string_view ending) { return name.ends_with(ending); });
}

bool is_private_key(std::string_view content) {
  const std::string_view line = content.substr(0, content.find('\n'));
  return line.starts_with("PuTTY-User-Key-File-") ||
         (line.find("-----BEGIN ") != npos && line.find(" PRIVATE KEY-----") != npos &&
          line.find_first_of("=\"'") == npos);
}

bool is_draft_of(std::string_view name, std::string_view original) {
  const std::size_t at = name.find(original);
  if (at > 1 || name == original) return false;
  const std::string_view rest = name.substr(at + original.size());
  // A key may be called `ci`, of which `circle.tmp` is no draft.
  if (rest.find_first_of("abcdefghijklmnopqrstuvwxyz") == 0 && !rest.starts_with("tmp"))
    return false;
  return rest == "~" || rest == "#" || rest.starts_with("___jb_") ||
         (rest.find("tmp") != npos && !rest.ends_with("tmpl")) ||
         is_one_of(rest, {".swp", ".swo", ".swx", ".save", ".un~", ".kate-swp"});
}

bool is_public_pem(std::string_view content) {
  constexpr std::string_view begin = "-----BEGIN ";
  for (auto at = content.find(begin); at != npos; at = content.find(begin, at + 1)) {
    const std::size_t start = at + begin.size();
    if (!is_one_of(content.substr(start, content.find('-', start) - start),
                   {"CERTIFICATE", "TRUSTED CERTIFICATE", "CERTIFICATE REQUEST", "X509 CRL",
                    "PUBLIC KEY", "RSA PUBLIC KEY", "DH PARAMETERS"})) {
      return false;
    }
  }
  // `openssl pkey -text` prints a private key without a PEM block.
  return content.find(begin) != npos && content.find("Private-Key") == npos;
}

std::string stand_in(std::string_view name, std::string_view content) {
  const std::string advice = "# Masked by devbox. \"fs.reveal\" in .devbox.json shows the file.\n";
  return is_dotenv(name) && content.find('\0') == npos ? advice + dotenv_stand_in(content) : advice;
}

bool is_dependency(const Path& path, const Path& root) {
  const std::string& text = path.native();
  for (std::size_t start = root.native().size() + 1; start < text.size();) {
    const std::size_t end = std::min(text.find('/', start), text.size());
    const std::string_view name = std::string_view(text).substr(start, end - start);
    if (is_one_of(name, {"node_modules", "site-packages", "dist-packages", "bower_components",
                         "_deps", ".pnpm-store"})) {
      return true;
    }
    // People also keep their own files under this name.
    if (name == "vendor") {
      const Path vendor = text.substr(0, end);
      if (sys::is_present(vendor / "modules.txt") || sys::is_present(vendor / "autoload.php") ||
          text.compare(end, 8, "/bundle/") == 0 ||
          sys::is_present(text.substr(0, text.find('/', end + 1)) + "/.cargo-checksum.json")) {
        return true;
      }
    }
    start = end + 1;
  }
  return false;
}

bool has_component(const Path& path, std::string_view name) {
  return std::any_of(path.begin(), path.end(),
                     [&](const Path& part) { return part.native() == name; });
}

PathGlobs::PathGlobs(const std::vector<std::string>& globs, const Path& project)
    : project_(project) {
  for (std::string_view glob : globs) {
    if (glob.ends_with('/')) glob.remove_suffix(1);
    const bool anchored = glob.find('/') != npos;
    if (glob.starts_with("./")) glob.remove_prefix(2);
    if (!anchored) {
      names_.emplace_back(glob);
    } else {
      // In .gitignore a leading slash means the project, so that reading counts as well.
      if (glob.starts_with('/')) absolute_.emplace_back(glob);
      relative_.emplace_back(glob.starts_with('/') ? std::string(glob) : '/' + std::string(glob));
    }
  }
}

bool PathGlobs::matches(std::string_view directory, std::string_view name) const {
  const auto any = [](const std::vector<config::Glob>& globs, std::string_view text) {
    return std::any_of(globs.begin(), globs.end(), [&](auto& glob) { return glob.matches(text); });
  };
  if (any(names_, name)) return true;
  if (relative_.empty()) return false;
  const std::string path = std::string(directory).append(1, '/').append(name);
  const bool in_project = path.starts_with(project_) && path[project_.size()] == '/';
  return any(absolute_, path) ||
         (in_project && any(relative_, std::string_view(path).substr(project_.size())));
}

bool PathGlobs::covers(Path path, const Path& root) const {
  for (; path != root && path.has_relative_path(); path = path.parent_path()) {
    if (matches(path.parent_path().native(), path.filename().native())) return true;
  }
  return false;
}

}  // namespace devbox::sandbox
