#include "proxy/credentials/aws/signature.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <span>

#include "audit/time.hpp"
#include "proxy/encoding/form.hpp"
#include "sys/digest.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials::aws {
namespace {

using Text = std::string_view;

constexpr Text algorithm = "AWS4-HMAC-SHA256";

bool is_word(Text text) {
  return !text.empty() && text.size() <= 64 &&
         sys::lowercase(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") ==
             Text::npos;
}

/// S3 signs a path as it is written. The others resolve it, and escape it once more.
std::string canonical_path(Text path, Text service) {
  if (service == "s3" || service.starts_with("s3-") || service == "s3express")
    return std::string(path);
  std::vector<Text> segments;
  for (const Text segment : sys::split(path, '/')) {
    if (segment == ".." && !segments.empty()) segments.pop_back();
    if (!segment.empty() && segment != "." && segment != "..") segments.push_back(segment);
  }
  return percent_encoded(fmt::format("/{}{}", fmt::join(segments, "/"),
                                     path.ends_with('/') && !segments.empty() ? "/" : ""),
                         "/");
}

std::string canonical_query(Text query) {
  std::vector<std::pair<std::string, std::string>> pairs;
  while (!query.empty()) {
    const auto [name, value] = take_parameter(query);
    if (name.empty() && value.empty()) continue;
    pairs.emplace_back(percent_encoded(form_decoded(name)), percent_encoded(form_decoded(value)));
  }
  std::ranges::sort(pairs);
  std::string text;
  for (const auto& [name, value] : pairs)
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  return text;
}

std::string with_single_spaces(Text value) {
  std::string text(sys::trim(value));
  std::ranges::replace(text, '\t', ' ');
  const auto repeats = std::ranges::unique(text, [](char a, char b) { return a == b && a == ' '; });
  text.erase(repeats.begin(), repeats.end());
  return text;
}

/// Of those that the client has signed, the ones that still go to the origin; and all of AWS's own.
std::map<std::string, std::string> signed_fields(const Head& request, const Claim& claim) {
  const auto is_signed = [&](Text name) {
    return name.starts_with("x-amz-") || std::ranges::binary_search(claim.signed_headers, name);
  };
  std::map<std::string, std::string> fields{{"host", request.authority.value_or("")}};
  if (request.length && is_signed("content-length"))
    fields["content-length"] = std::to_string(*request.length);
  for (const Field field : request.fields) {
    const std::string name = sys::lowercase(field.name);
    if (!is_signed(name)) continue;
    const auto [entry, is_first] = fields.try_emplace(name);
    entry->second += (is_first ? "" : ",") + with_single_spaces(field.value);
  }
  return fields;
}

/// "20270102T063857Z".
std::string compact_time(std::chrono::sys_seconds time) {
  std::string text = audit::time_text(time);
  text.resize(text.find('.'));
  std::erase_if(text, [](char c) { return c == '-' || c == ':'; });
  return text + 'Z';
}

}  // namespace

std::optional<Claim> Claim::parse(Text authorization) {
  const Text scheme = authorization.substr(0, authorization.find(' '));
  const bool has_region = scheme == algorithm;
  if (!has_region && scheme != "AWS4-ECDSA-P256-SHA256") return std::nullopt;
  std::map<Text, Text> parts;
  for (const Text written : sys::split(authorization.substr(scheme.size()), ',')) {
    const Text part = sys::trim(written);
    const std::size_t sign = part.find('=');
    if (sign == Text::npos || part.find_first_of(" \t") != Text::npos ||
        !parts.emplace(part.substr(0, sign), part.substr(sign + 1)).second) {
      return std::nullopt;
    }
  }
  const auto scope = sys::split(parts["Credential"], '/');
  const std::string names = sys::lowercase(parts["SignedHeaders"]);
  if (!parts.contains("Signature") || parts.size() != 3 || scope.size() != (has_region ? 5 : 4) ||
      !std::ranges::all_of(std::span(scope).subspan(1), is_word)) {
    return std::nullopt;
  }
  Claim claim{std::string(scope[0]), std::string(has_region ? scope[2] : ""),
              std::string(scope[scope.size() - 2])};
  for (const Text name : sys::split(names, ';')) claim.signed_headers.emplace_back(name);
  std::ranges::sort(claim.signed_headers);
  return claim;
}

std::optional<std::string> presigning_key_id(Text target) {
  for (Text query = query_of(target); !query.empty();) {
    const Parameter parameter = take_parameter(query);
    if (has_token("X-Amz-Credential,AWSAccessKeyId", form_decoded(parameter.name))) {
      const std::string value = form_decoded(parameter.value);
      return value.substr(0, value.find('/'));
    }
  }
  return std::nullopt;
}

Signer::Signer(Head& request, const Claim& claim, const Credentials& credentials, Text payload,
               std::chrono::sys_seconds now)
    : time_(compact_time(now)),
      scope_(fmt::format("{}/{}/{}/aws4_request", time_.substr(0, 8), claim.region, claim.service)),
      key_("AWS4" + credentials.secret) {
  for (const Text step : sys::split(scope_, '/')) key_ = sys::hmac_sha256(key_, step);

  for (const char* name : {"Authorization", "X-Amz-Date", "X-Amz-Security-Token"})
    request.fields.erase(name);
  request.fields.add("X-Amz-Date", time_);
  if (!credentials.session_token.empty())
    request.fields.add("X-Amz-Security-Token", credentials.session_token);

  std::string lines;
  std::string names;
  for (const auto& [name, value] : signed_fields(request, claim)) {
    lines += fmt::format("{}:{}\n", name, value);
    names += (names.empty() ? "" : ";") + name;
  }
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method,
                  canonical_path(path_of(request.target), claim.service),
                  canonical_query(query_of(request.target)), lines, names, payload);
  request.fields.add(
      "Authorization",
      fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", algorithm,
                  credentials.key_id, scope_, names, sign("", sys::sha256_hex(canonical))));
}

std::string Signer::sign_chunk(Text data) {
  return sign("-PAYLOAD",
              fmt::format("{}\n{}\n{}", previous_, sys::sha256_hex(""), sys::sha256_hex(data)));
}

std::string Signer::sign_trailer(Text fields) {
  return sign("-TRAILER", fmt::format("{}\n{}", previous_, sys::sha256_hex(fields)));
}

std::string Signer::sign(Text kind, Text text) {
  const std::string digest =
      sys::hmac_sha256(key_, fmt::format("{}{}\n{}\n{}\n{}", algorithm, kind, time_, scope_, text));
  previous_.clear();
  for (const char byte : digest)
    previous_ += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return previous_;
}

}  // namespace devbox::proxy::credentials::aws
