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
class AgeCheck final : public Filter, HttpStream {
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
    } else {
      client_ = std::exchange(request_.downstream, static_cast<HttpStream*>(this));
    }
    co_return Next::forward;
  }

  /// Whether the registry names the request's URL as this download.
  Task<Result<bool>> is_listed() {
    if (!lookup_.may_ask()) co_return false;
    const Destination& to = request_.record.destination();
    const std::string& target = request_.head.target;
    if (url_.package.ecosystem == config::Ecosystem::crates) {
      auto start = co_await lookup_.crate_downloads();
      if (auto* failure = std::get_if<Failure>(&start)) co_return std::move(*failure);
      const auto files = config::BaseUrl::parse(std::get<0>(start));
      co_return files && files->is_at(to.host, to.port) && target.starts_with(files->path);
    }
    auto dates = co_await lookup_.run();
    if (auto* failure = std::get_if<Failure>(&dates)) co_return std::move(*failure);
    const auto file = request_.record.services().package_files.find(to.host, to.port, target);
    if (!file || file->registry != url_.registry) co_return false;
    url_.key = file->key;
    co_return true;
  }

  bool was_refused() const { return lookup_.was_refused(); }

 private:
  Part receive() override { return client_->receive(); }
  Io flush() override { return client_->flush(); }

  /// A registry may send a download on to another host.
  void send(const Part& part) override {
    if (part.kind == Part::head && part.message->status / 100 == 3) {
      if (const auto location = part.message->fields.find("Location")) {
        request_.record.services().package_files.add(
            url_of(request_.record.destination(), request_.head.target), *location, url_);
      }
    }
    client_->send(part);
  }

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
  HttpStream* client_ = nullptr;
};

/// Holds a download that lies in no registry, until a mirror has owned to it. The client may have
/// its URL from a lockfile, or from a list of an earlier run.
class StrayFile final : public Filter {
 public:
  /// Unless it `is_surely_package`, it passes if the mirrors say that they do not list it.
  StrayFile(Request& request, config::Package package, bool is_surely_package)
      : request_(request), package_(std::move(package)), is_surely_package_(is_surely_package) {
    for (const config::Registry& registry : request.record.services().setup.packages.registries) {
      if (registry.ecosystem == package_.ecosystem && !is_public(registry))
        mirrors_.emplace_back(request,
                              PackageUrl{Kind::file, &registry, package_, package_.version});
    }
  }

  Task<Next> before_send(const Permit& permit) override {
    std::optional<Failure> trouble;
    for (AgeCheck& mirror : mirrors_) {
      const Result<bool> listed = co_await mirror.is_listed();
      if (const auto* failure = std::get_if<Failure>(&listed)) {
        if (failure->status >= 500 || mirror.was_refused()) trouble = *failure;
      } else if (std::get<bool>(listed)) {
        co_return co_await mirror.before_send(permit);
      }
    }
    if (trouble || is_surely_package_) refuse(request_, trouble ? *trouble : undated(permit));
    co_return Next::forward;
  }

 private:
  Failure undated(const Permit& permit) const {
    return AgeRule(permit.services().setup.packages, package_, {})
        .undated(fmt::format(
            R"(no known registry lists this file of {}. If one does, add "{}:INDEX-URL" to )"
            "packages.registries, and allow that URL",
            permit.destination().host.text(), name(package_.ecosystem)));
  }

  Request& request_;
  config::Package package_;
  bool is_surely_package_;
  std::list<AgeCheck> mirrors_;
};

/// Any archive may have the name of Python's source archives, so only an installer's counts.
std::optional<config::Package> source_archive_of(const Head& request) {
  const std::string_view agent = request.fields.find("User-Agent").value_or("");
  if (!has_token("pip,uv,poetry,pdm", agent.substr(0, agent.find('/')))) return std::nullopt;
  const std::string_view path = path_of(request.target);
  const std::string file = percent_decoded(path.substr(path.rfind('/') + 1));
  // uv fetches Python itself under such a name, but with a platform, which no source archive has.
  auto package = python_package_of(file);
  if (package && package->version.find("-linux-") != std::string::npos) package.reset();
  return package;
}

std::unique_ptr<Filter> stray_file_filter(Request& request, const Identity& identity) {
  const config::PackagePolicy& policy = request.record.services().setup.packages;
  if (policy.min_age.count() == 0 || (request.head.method != "GET" && request.lines.empty()))
    return nullptr;
  const bool is_sure = identity.is_surely_named();
  auto package = is_sure ? identity.named : source_archive_of(request.head);
  if (!package || !policy.must_age(*package)) return nullptr;
  request.record.set_operation(package->text());
  return std::make_unique<StrayFile>(request, std::move(*package), is_sure);
}

/// Of all the targets that the origin may serve.
Identity identity_of(const Request& request, const config::PackagePolicy& policy) {
  const Destination& to = request.record.destination();
  Identity identity = identify(policy.registries, to.host, to.port, request.head.target);
  for (const RequestLine& line : request.lines) {
    const Identity other = identify(policy.registries, to.host, to.port, line.target);
    if (other.ambiguous || other.url != identity.url || other.named != identity.named)
      return {.ambiguous = true};
  }
  if (!identity.url && !identity.ambiguous)
    identity.url =
        request.record.services().package_files.find(to.host, to.port, request.head.target);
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
  if (!identity.url && identity.named && policy.restricts())
    record.set_operation(identity.named->text());
  if (record.client().seeks_dates) {
    record.note(audit::reasons::package_dates, "devbox asked for the dates of its versions");
    return nullptr;
  }
  if (auto failure = refusal_by_name(policy, identity)) refuse(request, std::move(*failure));
  if (record.failure()) return nullptr;
  if (!identity.url) return stray_file_filter(request, identity);
  if (!policy.must_age(identity.url->package)) return nullptr;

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
