#include "workspace/rules/agent_settings.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/text.hpp"
#include "workspace/rules/secret_text.hpp"

namespace devbox::workspace {
namespace {

using Json = nlohmann::json;

Json parse(std::string_view settings) {
  if (sys::trim(settings).empty()) return Json::object();
  Json value = Json::parse(settings, nullptr, false, true);
  if (!value.is_object()) throw sys::Error("it is not a JSON object");
  return value;
}

/// Takes the secrets out of `value`. Returns false if it has to go as a whole.
bool remove_secrets(Json& value, bool variables = false) {
  if (value.is_string()) return !holds_token(value.get_ref<const std::string&>());
  if (!value.is_structured()) return true;
  for (auto member = value.begin(); member != value.end();) {
    const std::string key = value.is_object() ? member.key() : "";
    const bool kept = key != "headers" && !(variables && stays_outside(key)) &&
                      remove_secrets(*member, key == "env");
    if (!kept && (key == "command" || key == "url")) return false;
    member = kept ? std::next(member) : value.erase(member);
  }
  return true;
}

Json without_secrets(Json value) {
  for (const char* helper : {"apiKeyHelper", "awsAuthRefresh", "awsCredentialExport",
                             "gcpAuthRefresh", "otelHeadersHelper", "command", "url"}) {
    value.erase(helper);
  }
  remove_secrets(value);
  return value;
}

/// Adds to `changed` what `real` has and `shown` lacks.
void put_back(Json& changed, const Json& real, const Json& shown) {
  if (changed.type() != real.type() || real == shown) return;
  if (real.is_array()) {
    for (const Json& item : real) {
      if (std::find(shown.begin(), shown.end(), item) == shown.end()) changed.push_back(item);
    }
    // An item that was shown in part is back whole.
    for (const Json& item : shown) {
      const auto part = std::find(changed.begin(), changed.end(), item);
      if (part != changed.end() && std::find(real.begin(), real.end(), item) == real.end())
        changed.erase(part);
    }
    return;
  }
  for (const auto& [key, value] : real.items()) {
    if (!shown.contains(key)) {
      changed.emplace(key, value);
    } else if (changed.contains(key)) {
      put_back(changed[key], value, shown[key]);
    }
  }
}

}  // namespace

std::string settings_without_secrets(std::string_view settings) {
  return without_secrets(parse(settings)).dump(2) + '\n';
}

bool settings_hold_secrets(std::string_view settings) {
  const Json value = parse(settings);
  return without_secrets(value) != value;
}

std::string settings_with_secrets(std::string_view changed, std::string_view real) {
  Json result = parse(changed);
  const Json original = parse(real);
  put_back(result, original, without_secrets(original));
  return result.dump(2) + '\n';
}

}  // namespace devbox::workspace
