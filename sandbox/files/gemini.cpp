#include "sandbox/files/gemini.hpp"

#include "config/json.hpp"
#include "sandbox/files/dotfiles.hpp"
#include "sys/error.hpp"

namespace devbox::sandbox {

void seed_gemini_trust(Layout& layout, const config::AgentSetup& gemini) try {
  const sys::Path relative = ".gemini/trustedFolders.json";
  const sys::Path file = gemini.host_path(relative, layout.locations());
  const std::string text = read_dotfile(layout, file);
  if (text.empty()) return;
  config::Json rules = config::Document(file, text).root();
  const sys::Path& project = layout.locations().project;
  std::erase_if(rules.items, [&](const config::Json& rule) {
    const sys::Path named = rule.name;
    const sys::Path folder = rule.text == "TRUST_PARENT" ? named.parent_path() : named;
    return !folder.is_absolute() ||
           !(sys::is_within(project, folder) || sys::is_within(folder, project));
  });
  if (rules.items.empty()) return;
  layout.plan().home_entries.push_back({HomeEntry::Kind::seed, relative, rules.dump() + '\n'});
} catch (const sys::Error& error) {
  layout.plan().user_setup.missing("your trust in this project", error.what(), "correct the file");
}

}  // namespace devbox::sandbox
