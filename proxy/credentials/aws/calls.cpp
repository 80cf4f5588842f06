#include "proxy/credentials/aws/calls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/policy/path_readings.hpp"
#include "proxy/encoding/form.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials::aws {
namespace {

using Text = std::string_view;

/// Services for data, none of whose calls makes a credential. AWS adds calls that do all the time,
/// so a list of those would always be short of one.
constexpr Text usual_services =
    "s3,dynamodb,sqs,sns,kinesis,firehose,logs,monitoring,bedrock,execute-api,aoss,sts,iam";

/// Parts of the names of those calls of STS and IAM that make or set a credential. Servers such as
/// MinIO and Ceph take them at S3's address, under whatever service the client names.
constexpr std::array<Text, 6> credential_words{"assume",    "sessiontoken", "federationtoken",
                                               "accesskey", "loginprofile", "specificcredential"};

/// Where S3 Control hands out keys to requests that are signed for S3.
constexpr Text access_grants_path = "/v20180820/accessgrantsinstance/dataaccess/";
/// The same in MinIO and Ceph. At Amazon these are objects like any other.
constexpr std::array<Text, 3> admin_paths{"/minio/admin/", "/admin/user/", "/admin/metadata/"};

Failure refusal(Text what) {
  return {403, "not_signed",
          fmt::format("devbox does not sign {}, which could hand a real credential to the sandbox",
                      what),
          "Make that call outside devbox"};
}

bool is_identity_service(Text service) { return service == "sts" || service == "iam"; }

bool only_reads(const std::string& action, Text service) {
  if (service == "sts") return action == "getcalleridentity";
  return action.starts_with("get") || action.starts_with("list") || action.starts_with("simulate");
}

bool is_signable(Text written, Text service) {
  const std::string action = sys::lowercase(written);
  if (is_identity_service(service))
    return only_reads(action, service) && action.find("token") == Text::npos;
  return service != "s3" && std::ranges::none_of(credential_words, [&](Text word) {
           return action.find(word) != Text::npos;
         });
}

/// The calls that a request names, in each way that AWS's protocols have for that.
class Actions {
 public:
  explicit Actions(Text service) : service_(service) {}

  void add(Text action) {
    any = true;
    if (!refused && !is_signable(action, service_)) refused = action.substr(0, 80);
  }

  void add_form(Text form) {
    while (!form.empty()) {
      const Parameter parameter = take_parameter(form);
      if (sys::equals_ignoring_case(sys::trim(form_decoded(parameter.name)), "Action"))
        add(form_decoded(parameter.value));
    }
  }

  bool any = false;
  std::optional<std::string> refused;

 private:
  Text service_;
};

bool has_type(const Head& request, Text type) {
  for (const Field field : request.fields) {
    if (sys::equals_ignoring_case(field.name, "Content-Type") &&
        sys::lowercase(field.value).find(type) != Text::npos) {
      return true;
    }
  }
  return false;
}

/// Whether the call may stand where devbox does not see it.
bool is_unreadable(const Head& request, Text body, Text service, const Actions& actions) {
  const bool is_opaque =
      !body.empty() && (has_type(request, "multipart/") || request.fields.find("Content-Encoding"));
  if (!is_identity_service(service)) return service == "s3" && is_opaque;
  return is_opaque || !actions.any || path_of(request.target) != "/";
}

bool has_credential_path(const Head& request, const config::Host& host) {
  const bool is_amazon = host.text().ends_with(".amazonaws.com");
  const auto readings = config::path_readings(path_of(request.target), config::Stars::literal);
  return !readings || std::ranges::any_of(*readings, [&](const std::string& reading) {
    const std::string path = sys::lowercase(reading) + '/';
    const auto is_below = [&](Text start) { return path.starts_with(start); };
    return is_below(access_grants_path) ||
           (!is_amazon && std::ranges::any_of(admin_paths, is_below));
  });
}

}  // namespace

// An object's bytes may be anything, and S3 takes them by PUT.
bool may_name_call_in_body(const Head& request, const Claim& claim) {
  if (!request.has_body) return false;
  if (is_identity_service(claim.service)) return true;
  return request.method != "PUT" && (has_type(request, "form-") || path_of(request.target) == "/");
}

std::optional<Failure> check_call(const config::Host& host, const Head& request, Text body,
                                  const Claim& claim, const Key& key) {
  const std::string service = sys::lowercase(claim.service);
  const auto is_named = [&](Text name) { return name == "*" || name == service; };
  if (service != claim.service ||
      (!has_token(usual_services, service) && std::ranges::none_of(key.services, is_named))) {
    Failure failure = refusal("calls to the service " + claim.service);
    failure.remedy = fmt::format(
        R"(To permit them, add "{}" to "services" in the entry under "secrets")", service);
    return failure;
  }
  if (has_credential_path(request, host)) return refusal("a request to this path");

  Actions actions(service);
  actions.add_form(query_of(request.target));
  // Whatever its type, since not every server looks at that.
  actions.add_form(body);
  for (const Field field : request.fields) {
    if (sys::equals_ignoring_case(field.name, "X-Amz-Target"))
      actions.add(field.value.substr(field.value.rfind('.') + 1));
  }
  if (actions.refused) return refusal(fmt::format("{}:{}", service, *actions.refused));
  if (is_unreadable(request, body, service, actions)) {
    return refusal(fmt::format("a call to {} that it cannot read", service));
  }
  return std::nullopt;
}

}  // namespace devbox::proxy::credentials::aws
