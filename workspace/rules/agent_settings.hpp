#pragma once

#include <string>
#include <string_view>

/// An agent's settings in JSON. Their credentials are left out and get no stand-in, which the agent
/// would send in place of the run's own. Each function throws for text that is no JSON object.
namespace devbox::workspace {

/// The settings without credentials, or the means to get any.
std::string settings_without_secrets(std::string_view settings);
bool settings_hold_secrets(std::string_view settings);

/// `changed`, with what `settings_without_secrets` takes out of `real` put back.
std::string settings_with_secrets(std::string_view changed, std::string_view real);

}  // namespace devbox::workspace
