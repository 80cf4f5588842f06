#include <fmt/core.h>

#include "config/data/profiles.hpp"
#include "config/image_reference.hpp"
#include "config/limits.hpp"
#include "config/schema/key.hpp"
#include "config/schema/patterns.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

bool read_writable(const Value& value) { return value.choice({"ro", "rw"}) == 1; }

/// A glob with a slash starts at the project, or at its file's directory if that lies below it.
std::string read_glob(const Value& value) {
  std::string glob = value.word();
  const Locations& locations = value.layer.locations;
  if (glob == "~" || glob.starts_with("~/")) return expand_path(glob, locations.real_home, {});
  const sys::Path& base = value.layer.base;
  if (glob.starts_with("../")) return (base / glob).lexically_normal();
  const bool nested = value.layer.origin == Origin::project && base != locations.project &&
                      sys::is_within(base, locations.project);
  if (!nested || glob.starts_with('/') || glob.find('/') >= glob.size() - 1) return glob;
  return (base.lexically_relative(locations.project) / glob).lexically_normal();
}

std::string read_hiding_glob(const Value& value) {
  if (const auto fault = foreign_syntax(value.word())) value.fail(*fault, foreign_syntax_remedy);
  return read_glob(value);
}

void pass_variable(Draft& draft, const Value& value) {
  const std::string name = value.word();
  if (name == "*") {
    value.fail(R"("*" would pass every variable, secrets too)",
               R"(give names, or their starts, as in "APP_*")");
  }
  types::check_variable_name(value, name.substr(0, name.size() - (name.ends_with('*') ? 1 : 0)));
  draft.env.set.erase(name);
  draft.env.pass.push_back(name);
}

void set_variable(Draft& draft, const Value& value) {
  types::check_variable_name(value, value.name);
  draft.env.set[std::string(value.name)] = value.text();
}

sys::Path read_search_directory(const Value& value) {
  sys::Path path = value.real_path();
  if (path.native().find(':') != std::string::npos) {
    value.fail("a directory on PATH cannot have a colon", "give each directory as its own item");
  }
  return path;
}

void add_feature(Draft& draft, const Value& value) {
  const std::vector<std::string_view> features = {"ssh-agent", "gpg-agent",     "gui",
                                                  "x11",       "notifications", "docker",
                                                  "github",    "ide",           "containers"};
  const std::string_view feature = features[value.choice(features)];
  if (!draft.has_feature(feature)) draft.with.emplace_back(feature);
}

std::string read_image(const Value& value) {
  const std::string word = value.word();
  if (sys::equals_ignoring_case(word, "none")) return {};
  if (word.starts_with('.') || word.starts_with('/') || word.starts_with('~') ||
      word.ends_with(".tar")) {
    return value.real_path();
  }
  if (const auto reference = full_image_reference(word)) return *reference;
  value.fail(fmt::format("\"{}\" names no image", word),
             "write it like node:22 or ghcr.io/acme/dev:1, or an archive like ./image.tar");
}

Backend read_backend(const Value& value) {
  return static_cast<Backend>(value.choice({name(Backend::bwrap), name(Backend::vm)}));
}

std::uint64_t read_vm_memory(const Value& value) {
  const std::uint64_t bytes = value.size();
  if (bytes < limits::vm_least_memory_bytes || bytes > limits::vm_most_memory_bytes) {
    value.fail(fmt::format("a VM takes from {}M to {}G of memory",
                           limits::vm_least_memory_bytes >> 20, limits::vm_most_memory_bytes >> 30),
               R"(write a size such as "4G")");
  }
  return bytes;
}

std::uint64_t read_vm_cpus(const Value& value) { return value.number(1, limits::vm_cpus); }

std::string read_profile(const Value& value) {
  const auto names = profile_names();
  return std::string(names[value.choice(names)]);
}

}  // namespace

std::vector<Key> sandbox_keys() {
  constexpr Type glob{types::string_schema, read_glob};
  return {
      {"fs.project", Who::trusted,
       replaced(DEVBOX_FIELD(fs.project_writable),
                Type{R"({"enum": ["rw", "ro"]})", read_writable}),
       "Whether the project is writable.", "ro"},
      {"fs.read", Who::trusted, added(DEVBOX_FIELD(fs.read), types::real_path),
       "More paths to show, read-only."},
      {"fs.write", Who::trusted, added(DEVBOX_FIELD(fs.write), types::real_path),
       "More paths to show, writable."},
      {"fs.hide", Who::anyone,
       added(DEVBOX_FIELD(fs.hide), Type{types::string_schema, read_hiding_glob}),
       "Globs of more files to mask."},
      {"fs.reveal", Who::trusted, added(DEVBOX_FIELD(fs.reveal), glob),
       "Globs of masked files to show after all. \".env:KEY\" shows one key."},
      {"fs.race_free", Who::trusted, replaced(DEVBOX_FIELD(fs.race_free), types::boolean),
       "Serve the project through the view. false binds it, for a tree that nobody edits "
       "meanwhile.",
       "true", "true"},
      {"undo.max_size", Who::user, replaced(DEVBOX_FIELD(undo.max_bytes), types::size),
       "The old content that a project keeps for devbox undo. 0 keeps none."},
      {"undo.keep_days", Who::user, replaced(DEVBOX_FIELD(undo.keep_days), types::count),
       "A run can be undone for this many days. 0 is no limit."},
      {"env.pass",
       Who::trusted,
       {types::string_schema, pass_variable, true},
       "Variables of the host to pass in. A final * matches any ending."},
      {.path = "env.set.*",
       .who = Who::trusted,
       .merge = {types::string_schema, set_variable},
       .description = "A variable to set inside.",
       .concealed = true},
      {"env.path", Who::trusted,
       added(DEVBOX_FIELD(env.path), Type{types::string_schema, read_search_directory}),
       "Directories to put first on PATH."},
      {"with",
       Who::trusted,
       {R"({"enum": ["ssh-agent", "gpg-agent", "gui", "x11", "notifications", "docker", "github", "ide", "containers"]})",
        add_feature, true},
       "Channels to the host to open, and \"containers\" for an engine inside."},
      {"image", Who::trusted, replaced(DEVBOX_FIELD(image), Type{types::string_schema, read_image}),
       "An image or OCI archive that gives the system's files. \"none\" is the host's."},
      {"ptrace",
       Who::trusted,
       replaced(DEVBOX_FIELD(ptrace), types::boolean),
       "Let strace and gdb work.",
       {},
       "false"},
      {"strict_sockets",
       Who::trusted,
       replaced(DEVBOX_FIELD(strict_sockets), types::boolean),
       "Refuse every socket file of the host, at the cost of nested sandboxes that mount.",
       {},
       "true"},
      {"limits.memory",
       Who::trusted,
       replaced(DEVBOX_FIELD(limits.memory_bytes), types::size),
       "The most memory for the whole sandbox, such as \"4G\". 0 is no limit.",
       {},
       "*"},
      {"limits.processes",
       Who::trusted,
       replaced(DEVBOX_FIELD(limits.processes), types::count),
       "The most processes and threads. 0 is no limit.",
       {},
       "*"},
      {"backend",
       Who::trusted,
       replaced(DEVBOX_FIELD(backend), Type{R"({"enum": ["bwrap", "vm"]})", read_backend}),
       "What isolates the command. vm gives it a kernel of its own.",
       {},
       "vm"},
      {"vm.kernel", Who::user, replaced(DEVBOX_FIELD(vm.kernel), types::real_path),
       "The VM's kernel, a vmlinuz of a distribution. By default one of the host's."},
      {"vm.memory", Who::user,
       replaced(DEVBOX_FIELD(vm.memory_bytes), Type{types::size.schema, read_vm_memory}),
       "The VM's memory."},
      {"vm.cpus", Who::user,
       replaced(DEVBOX_FIELD(vm.cpus), Type{R"({"type": "integer", "minimum": 1})", read_vm_cpus}),
       "The VM's processors."},
      {"vm.emulate", Who::user, replaced(DEVBOX_FIELD(vm.emulate), types::boolean),
       "Emulate the VM's processors, which is slow but needs no KVM."},
      {"profiles", Who::trusted,
       added(DEVBOX_FIELD(profiles), Type{types::string_schema, read_profile}),
       "Profiles whose grants `devbox shell` and `devbox auto` take."},
  };
}

}  // namespace devbox::config
