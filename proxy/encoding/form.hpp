#pragma once

#include <string>
#include <string_view>

/// URL-encoded text: paths, queries and forms.
namespace devbox::proxy {

/// What is not a whole escape stays.
std::string percent_decoded(std::string_view text);
/// The same where a plus is a space.
std::string form_decoded(std::string_view text);
/// Escapes all but the unreserved characters (RFC 3986, 2.3) and those of `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept = {});

/// Views into a query or a form, still encoded.
struct Parameter {
  std::string_view name;
  std::string_view value;
};

/// Takes the next parameter off `form`. An empty one has neither name nor value.
Parameter take_parameter(std::string_view& form);

std::string_view path_of(std::string_view target);
std::string_view query_of(std::string_view target);

}  // namespace devbox::proxy
