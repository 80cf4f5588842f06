#include "proxy/filters/packages.hpp"

#include <fmt/core.h>

#include "audit/review/package_findings.hpp"
#include "proxy/encoding/form.hpp"
#include "proxy/filters/date_lookup.hpp"
#include "proxy/filters/package_index.hpp"
#include "proxy/forward/exchange.hpp"
#include "proxy/packages/refusals.hpp"

namespace devbox::proxy {
namespace {

using namespace packages;
using Kind = PackageUrl::Kind;

void refuse(Request& request, Failure failure) {
  request.record.fail(std::move(failure));
  request.refusal_format = RefusalFormat::json;
}

/// Holds a download, or a request for the version of a tag, until its date is known.
class AgeCheck final : public Filter {
 public:
  AgeCheck(Request& request, PackageUrl url)
      : request_(request),
        url_(std::move(url)),
        rule_(request.record.services().setup.packages, url_.package,
              std::chrono::floor<std::chrono::seconds>(audit::now())),
        lookup_(request, url_, rule_) {}

  Task<Next> before_send(const Permit& permit) override {
    Result<std::shared_ptr<const Dates>> found = permit.services().package_dates.find(url_);
    // A date never changes, but a tag does, and so does the list.
    if (const auto known = std::get<0>(found);
        url_.kind == Kind::tag || !known || !known->of(url_.key)) {
      found = co_await lookup_.run();
    }
    const auto* dates = std::get_if<0>(&found);
    if (url_.kind == Kind::tag) {
      if (dates == nullptr) co_return Next::forward;
      co_return co_await follow_tag(**dates);
    }
    if (dates == nullptr) {
      refuse(request_, std::get<Failure>(std::move(found)));
    } else if (auto failure = rule_.check_file(**dates, url_.key)) {
      refuse(request_, std::move(*failure));
    }
    co_return Next::forward;
  }

 private:
  /// With no other version to offer, it is the download that gets the refusal.
  Task<Next> follow_tag(const Dates& dates) {
    const auto version = rule_.resolve_tag(dates, url_.key);
    if (!version || *version == dates.tags.at(url_.key)) co_return Next::forward;
    Head reply{.status = 302, .phrase = "Found", .length = 0};
    reply.fields.add("Location", fmt::format("{}/{}", index_path(*url_.registry, url_.package.name),
                                             percent_encoded(*version)));
    reply.fields.add("Cache-Control", "no-store");
    request_.record.traffic().status = reply.status;
    request_.record.note(audit::reasons::versions_withheld,
                         fmt::format("{}@{}", url_.package.text(), dates.tags.at(url_.key)));
    HttpStream& client = *request_.downstream;
    client.receive();
    client.send({.kind = Part::head, .message = &reply});
    client.send({.kind = Part::end});
    co_await drain(client, request_.wakeup);
    co_return Next::answered;
  }

  Request& request_;
  PackageUrl url_;
  AgeRule rule_;
  DateLookup lookup_;
};

/// Of all the targets that the origin may serve.
Identity identity_of(const Request& request, const config::PackagePolicy& policy) {
  const Destination& to = request.record.destination();
  Identity identity = identify(policy.registries, to.host, to.port, request.head.target);
  for (const RequestLine& line : request.lines) {
    const Identity other = identify(policy.registries, to.host, to.port, line.target);
    if (other.ambiguous || other.url != identity.url) return {.ambiguous = true};
  }
  return identity;
}

/// npm reads a packument so in order to write it back, which must not unpublish anything.
bool is_for_writing(const Head& request) { return query_of(request.target) == "write=true"; }

}  // namespace

std::unique_ptr<Filter> packages_filter(Request& request) {
  RequestRecord& record = request.record;
  const config::PackagePolicy& policy = record.services().setup.packages;
  Identity identity = identity_of(request, policy);
  if (identity.url) record.set_operation(identity.url->package.text());
  if (!identity.url && identity.named && policy.restricts()) {
    record.set_operation(identity.named->text());
    if (policy.must_age(*identity.named))
      record.note(audit::reasons::age_unchecked, "it is in no registry that devbox knows");
  }
  if (record.client().seeks_dates) {
    record.note(audit::reasons::package_dates, "devbox asked for the dates of its versions");
    return nullptr;
  }
  if (auto failure = refusal_by_name(policy, identity)) refuse(request, std::move(*failure));
  if (record.failure() || !identity.url || !policy.must_age(identity.url->package)) return nullptr;

  PackageUrl& url = *identity.url;
  const std::string& method = request.head.method;
  const bool writes = (method == "PUT" || method == "DELETE") && request.lines.empty();
  if ((url.kind == Kind::file && !writes) || (url.kind == Kind::tag && method == "GET"))
    return std::make_unique<AgeCheck>(request, std::move(url));
  if (url.kind == Kind::index && method == "GET" && !is_for_writing(request.head))
    return package_index_filter(request, std::move(url));
  return nullptr;
}

}  // namespace devbox::proxy
