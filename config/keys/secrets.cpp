#include "config/key.hpp"

namespace devbox::config {
namespace {

/// Layers that name the same secret add to one entry.
Secret& secret(Draft& draft, const Value& value) {
  const auto known = std::ranges::find(draft.secrets, value.name, &Secret::name);
  if (known != draft.secrets.end()) return *known;
  return draft.secrets.emplace_back(Secret{.name = std::string(value.name)});
}

void begin_secret(Draft& draft, const Value& value) {
  types::check_variable_name(value, value.name);
  secret(draft, value).source = value.source();
}

template <auto member>
auto& field(Draft& draft, const Value& value) {
  return secret(draft, value).*member;
}

/// A secret has one source, so naming one drops an earlier layer's.
template <auto member>
auto& source(Draft& draft, const Value& value) {
  Secret& entry = secret(draft, value);
  entry.from_env.clear();
  entry.from_file.clear();
  entry.from_command.clear();
  return entry.*member;
}

}  // namespace

std::vector<Key> secret_keys() {
  return {
      {"secrets.*",
       Who::trusted,
       {R"({"type": "object"})", begin_secret},
       "A credential that the proxy adds. The variable of this name holds a stand-in inside."},
      {"secrets.*.hosts", Who::trusted, added(&field<&Secret::hosts>, types::rule),
       "Where the real value may be sent."},
      {"secrets.*.header", Who::trusted, replaced(&field<&Secret::header>, types::word),
       "The header that carries it."},
      {"secrets.*.pin", Who::trusted, replaced(&field<&Secret::pin>, types::boolean),
       "Refuse other credentials on its hosts."},
      {"secrets.*.optional", Who::trusted, replaced(&field<&Secret::optional>, types::boolean),
       "Launch without it if it has no value."},
      {"secrets.*.env", Who::trusted, replaced(&source<&Secret::from_env>, types::word),
       "Take the value from this variable of the host."},
      {"secrets.*.file", Who::user, replaced(&source<&Secret::from_file>, types::real_path),
       "Take the value from this file."},
      {"secrets.*.command", Who::user, replaced(&source<&Secret::from_command>, types::command),
       "Take the value from this command's output."},
  };
}

}  // namespace devbox::config
