#include <cctype>

#include "config/schema/key.hpp"
#include "sys/text.hpp"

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

/// A whole host: a rule's methods and path would read as if they limited where the value goes.
Rule read_host(const Value& value) {
  Rule rule = types::read_rule(value);
  if (rule.scheme != Rule::Scheme::any && rule.scheme != Rule::Scheme::https) {
    value.fail("a secret is sent only over HTTPS", "write the host alone");
  }
  if (!rule.methods.empty() || !rule.operations.empty() ||
      (rule.path != "/" && rule.path != "/**" && !rule.path.empty())) {
    value.fail("a secret is bound to a whole host",
               R"(write the host alone, and limit methods and paths in "network")");
  }
  return rule;
}

std::string read_header(const Value& value) {
  std::string name = value.word();
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (!std::ranges::all_of(name, fits)) {
    value.fail("this is not the name of a header",
               R"(write the name alone, such as "X-Api-Key"; the client adds any "Bearer")");
  }
  return name;
}

bool read_signing(const Value& value) { return value.choice({"aws"}) == 0; }

std::string read_service(const Value& value) {
  std::string name = sys::lowercase(value.word());
  if (name != "*" && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") != name.npos)
    value.fail("this is not the name of an AWS service", R"(write it like "lambda", or "*")");
  return name;
}

constexpr Type host{types::string_schema, read_host};
constexpr Type header{types::string_schema, read_header};

template <auto member>
auto& login(Draft& draft, const Value& value) {
  const auto known = std::ranges::find(draft.logins, value.name, &Login::name);
  if (known != draft.logins.end()) return *known.*member;
  return draft.logins.emplace_back(Login{.name = std::string(value.name)}).*member;
}

/// `Login` describes these.
template <auto member>
Key login_text(std::string_view path) {
  return {path, Who::builtin, replaced(&login<member>, types::word)};
}

template <auto member, typename Read>
Key login_list(std::string_view path, Type<Read> type) {
  return {path, Who::builtin, added(&login<member>, type)};
}

/// "POINTER=VALUE".
void add_initial_value(Draft& draft, const Value& value) {
  const std::string entry = value.word();
  const std::size_t sign = entry.find('=');
  login<&Login::initial>(draft, value)[entry.substr(0, sign)] = entry.substr(sign + 1);
}

}  // namespace

std::vector<Key> secret_keys() {
  return {
      {"secrets.*",
       Who::trusted,
       {R"({"type": "object"})", begin_secret},
       "A credential that the proxy adds. The variable of this name holds a stand-in inside."},
      {"secrets.*.hosts", Who::trusted, added(&field<&Secret::hosts>, host),
       "Where the real value may be sent."},
      {"secrets.*.header", Who::trusted, replaced(&field<&Secret::header>, header),
       "The header that carries it."},
      {"secrets.*.query", Who::trusted, replaced(&field<&Secret::query>, types::word),
       "The query parameter that carries it, in place of a header."},
      {"secrets.*.form", Who::trusted, replaced(&field<&Secret::form>, types::word),
       "The field of a URL-encoded form that carries it, in place of a header."},
      {"secrets.*.sign", Who::trusted,
       replaced(&field<&Secret::signs_aws>, Type{R"({"enum": ["aws"]})", read_signing}),
       "Sign requests with it, as an AWS secret key, in place of sending it."},
      {"secrets.*.services", Who::trusted,
       added(&field<&Secret::aws_services>, Type{types::string_schema, read_service}),
       "More AWS services to sign for. Some of their calls may hand out credentials."},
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
      {"secrets.*.aliases", Who::builtin, added(&field<&Secret::aliases>, types::word)},
      {"secrets.*.fallback_command", Who::builtin,
       replaced(&field<&Secret::fallback_command>, types::command)},
      {"model_hosts", Who::builtin, added(DEVBOX_FIELD(model_hosts), host)},
      login_text<&Login::directory>("logins.*.directory"),
      login_text<&Login::directory_variable>("logins.*.directory_variable"),
      login_text<&Login::file>("logins.*.file"),
      login_text<&Login::access>("logins.*.access"),
      login_text<&Login::refresh>("logins.*.refresh"),
      login_text<&Login::id_token>("logins.*.id_token"),
      login_text<&Login::expires>("logins.*.expires"),
      login_text<&Login::refresh_expires>("logins.*.refresh_expires"),
      login_text<&Login::refreshed>("logins.*.refreshed"),
      login_text<&Login::scopes>("logins.*.scopes"),
      login_text<&Login::supplies>("logins.*.supplies"),
      login_text<&Login::header>("logins.*.header"),
      login_text<&Login::client_id>("logins.*.client_id"),
      login_list<&Login::copy>("logins.*.copy", types::word),
      login_list<&Login::hosts>("logins.*.hosts", host),
      login_list<&Login::token_urls>("logins.*.token_urls", types::rule),
      login_list<&Login::refresh_locks>("logins.*.refresh_locks", types::word),
      login_list<&Login::write_locks>("logins.*.write_locks", types::word),
      {"logins.*.initial", Who::builtin, {types::string_schema, add_initial_value, true}},
      {"logins.*.adopt", Who::builtin, replaced(&login<&Login::adopt>, types::boolean)},
  };
}

}  // namespace devbox::config
