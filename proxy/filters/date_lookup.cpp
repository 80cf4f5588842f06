#include "proxy/filters/date_lookup.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/limits.hpp"
#include "proxy/encoding/form.hpp"
#include "proxy/filters/internal_request.hpp"
#include "proxy/packages/json_items.hpp"
#include "sys/error.hpp"

namespace devbox::proxy {
namespace {

using namespace packages;
using config::Ecosystem;

struct Source {
  std::string target;
  std::string_view accept;
};

std::vector<Source> sources_for(const PackageUrl& url) {
  const config::Registry& registry = *url.registry;
  const std::string index = index_path(registry, url.package.name);
  if (registry.ecosystem == Ecosystem::crates) return {{index, "text/plain"}};
  // npm's short form is far smaller, and enough for a package that has not changed of late.
  if (registry.ecosystem == Ecosystem::npm) {
    return {{index, "application/vnd.npm.install-v1+json, application/json; q=0.8"},
            {index, "application/json"}};
  }
  // Mirrors whose pages are only HTML often have PyPI's older API.
  return {
      {index, "application/vnd.pypi.simple.v1+json, text/html; q=0.1"},
      {fmt::format("{}/pypi/{}/json", config::registry_root(registry.index.path), url.package.name),
       "application/json"}};
}

Destination destination_of(const config::BaseUrl& url) {
  return {url.https ? config::Protocol::https : config::Protocol::http, url.host, url.port};
}

}  // namespace

DateLookup::DateLookup(const Request& request, const PackageUrl& url, const AgeRule& rule)
    : request_(request), url_(url), rule_(rule) {
  if (request.record.destination() == destination_of(url.registry->index))
    authorization_ = request.head.fields.find("Authorization").value_or("");
}

Task<Result<std::shared_ptr<const Dates>>> DateLookup::run(std::size_t skipped) {
  const std::vector<Source> sources = sources_for(url_);
  Dates dates;
  for (std::size_t at = skipped; at < sources.size(); ++at) {
    auto result = co_await ask(sources[at].target, sources[at].accept);
    if (auto* failure = std::get_if<Failure>(&result)) {
      // A registry need not have a second source, but its trouble is no proof that it has none.
      if (at == 0 || failure->status >= 500) co_return std::move(*failure);
      break;
    }
    dates = std::get<Dates>(std::move(result));
    if (std::ranges::any_of(dates.by_key, [](const auto& each) { return !!each.second; })) break;
  }
  co_return request_.record.services().package_dates.keep(url_, std::move(dates));
}

bool DateLookup::may_ask() const {
  const Destination to = destination_of(url_.registry->index);
  const std::string target = index_path(*url_.registry, url_.package.name);
  const auto& policy = *request_.record.services().setup.policy;
  const config::Verdict verdict = policy.evaluate({to.protocol, to.host, to.port, "GET", target});
  return verdict.allowed || (verdict.reason == config::Reason::no_rule &&
                             policy.settings().unknown != config::Unknown::deny);
}

Task<Result<std::string>> DateLookup::crate_downloads() {
  auto& known = request_.record.services().package_files.crate_downloads;
  if (!known.contains(url_.registry)) {
    auto reply = co_await fetch(url_.registry->index.path + "/config.json", "application/json");
    if (auto* failure = std::get_if<Failure>(&reply)) co_return std::move(*failure);
    const std::string pattern = json_text(json_member(std::get<0>(reply)->message.body, "dl"));
    known[url_.registry] =
        pattern.substr(0, std::min(pattern.find('{'), config::limits::head_bytes));
  }
  co_return known.at(url_.registry);
}

Task<Result<std::shared_ptr<CollectedReply>>> DateLookup::fetch(std::string target,
                                                                std::string_view accept) {
  Services& services = request_.record.services();
  const config::BaseUrl& index = url_.registry->index;
  const Destination destination = destination_of(index);
  const bool is_usual_port = index.port == (index.https ? 443 : 80);
  Message message;
  message.head.method = "GET";
  message.head.target = target;
  message.head.authority = is_usual_port ? index.host.url_text() : destination.authority();
  message.head.fields.add("User-Agent", "devbox");
  message.head.fields.add("Accept", accept);
  message.head.fields.add("Accept-Encoding", "gzip");
  if (!authorization_.empty()) message.head.fields.add("Authorization", authorization_);
  Client client{services, request_.record.client().owner, {destination}};
  client.seeks_dates = true;

  const auto reply =
      std::make_shared<CollectedReply>(config::limits::package_index_bytes, services.held_bytes);
  co_await send_internal_request(client, std::move(message), reply,
                                 config::limits::package_index_time);
  const Head& head = reply->message.head;
  const std::string place = index.host.url_text() + target;
  if (reply->failure) co_return *reply->failure;
  if (!reply->whole) co_return Failure{502, "origin_closed", place + " gave no whole reply"};
  if (head.status != 200) {
    const auto own = head.fields.find("X-Devbox-Reason");
    // The client's login for another host is not the registry's to see.
    const bool has_login = request_.record.destination() == destination;
    std::string cause = own ? fmt::format("devbox did not get to {} ({})", place, *own)
                            : fmt::format("{} answers {}", place, head.status);
    was_refused_ = !own && (head.status == 401 || head.status == 403);
    if (was_refused_) cause += ". Check your login for it";
    if (was_refused_ && !has_login) {
      cause += " in your settings on the host";
      if (url_.registry->ecosystem != Ecosystem::crates) {
        cause +=
            ", or have the installer read that list first in the same run, as it does "
            "without a lockfile";
      }
    }
    Failure failure = rule_.undated(cause);
    // pip and uv show their login only when they are asked for it, and all try again after a 502.
    if (head.status == 401 && has_login) failure.status = 401;
    if (head.status >= 500 || head.status == 429) failure.status = 502;
    co_return failure;
  }
  co_return reply;
}

Task<Result<Dates>> DateLookup::ask(std::string target, std::string_view accept) {
  auto reply = co_await fetch(target, accept);
  if (auto* failure = std::get_if<Failure>(&reply)) co_return std::move(*failure);
  auto read = read_index(std::get<0>(reply)->message, url_.package, rule_.cutoff());
  if (auto* failure = std::get_if<Failure>(&read)) co_return std::move(*failure);
  const std::optional<Index>& index = std::get<0>(read);
  if (!index) co_return Dates();
  request_.record.services().package_files.add(url_of(destination_of(url_.registry->index), target),
                                               *index, url_);
  co_return index->dates();
}

std::string url_of(const Destination& destination, std::string_view target) {
  return fmt::format("{}://{}{}", name(destination.protocol), destination.authority(),
                     path_of(target));
}

Result<std::optional<Index>> read_index(const Message& reply, const config::Package& package,
                                        Date cutoff) try {
  auto index = Index::read(package, reply.body);
  const auto changed = parse_http_date(reply.head.fields.find("Last-Modified").value_or(""));
  if (index) index->date_by_last_change(changed, cutoff);
  return index;
} catch (const sys::Error& error) {
  return bad_response(error.what());
}

}  // namespace devbox::proxy
