#include "proxy/filters/package_index.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/review/package_findings.hpp"
#include "config/limits.hpp"
#include "proxy/encoding/form.hpp"
#include "proxy/filters/date_lookup.hpp"
#include "proxy/filters/held_reply.hpp"
#include "sys/text.hpp"

namespace devbox::proxy {
namespace {

using namespace packages;
using Text = std::string_view;

// A client may have cached an index that lacks versions which are old enough by now, or one that
// has young ones. So the origin may only confirm an index in which devbox has found nothing
// younger than the age, which stays true. Such an index gets an ETag that says so.
constexpr Text tag_start = "W/\"devbox-";

std::string own_tag(std::chrono::seconds age, Text origins) {
  return fmt::format("{}{}-{}\"", tag_start, age.count(), percent_encoded(origins));
}

std::optional<std::string> origins_tag(Text own, std::chrono::seconds age) {
  if (!own.starts_with(tag_start) || !own.ends_with('"')) return std::nullopt;
  own = own.substr(tag_start.size(), own.size() - tag_start.size() - 1);
  const std::size_t hyphen = own.find('-');
  const auto checked = sys::parse_number(own.substr(0, hyphen));
  std::string tag = percent_decoded(own.substr(hyphen + 1));
  if (!checked || std::cmp_less(*checked, age.count()) || sys::printable(tag) != tag)
    return std::nullopt;
  return tag;
}

class PackageIndex final : public Filter {
 public:
  PackageIndex(Request& request, PackageUrl url)
      : request_(request),
        record_(request.record),
        policy_(record_.services().setup.packages),
        url_(std::move(url)),
        rule_(policy_, url_.package, std::chrono::floor<std::chrono::seconds>(audit::now())),
        lookup_(request, url_, rule_) {}

  Task<Next> before_send(const Permit&) override {
    Fields& fields = request_.head.fields;
    clients_tag_ = fields.find("If-None-Match").value_or("");
    for (const char* name : {"If-None-Match", "If-Modified-Since", "If-Range", "Range"})
      fields.erase(name);
    if (const auto tag = origins_tag(clients_tag_, policy_.min_age))
      fields.add("If-None-Match", *tag);
    reply_.emplace(request_, config::limits::package_index_bytes, [this](Head& reply) {
      if (reply.status == 304) {
        reply.fields.erase("ETag");
        reply.fields.add("ETag", clients_tag_);
      }
      return reply.status == 200;
    });
    co_return Next::forward;
  }

  Task<> release_reply() override {
    if (Message* reply = reply_->take()) co_await release(*reply);
    if (record_.failure()) request_.refusal_format = RefusalFormat::json;
  }

 private:
  /// How many of the lookup's sources the client's own request has shown to have no dates.
  std::size_t sources_tried() const {
    const Text accept = request_.head.fields.find("Accept").value_or("");
    const bool only_html =
        url_.package.ecosystem == config::Ecosystem::pypi && accept.find("json") == Text::npos;
    return only_html ? 0 : 1;
  }

  Task<Result<std::shared_ptr<const Dates>>> dates_of(const Index& index) {
    DateCache& cache = record_.services().package_dates;
    const auto has_date = [](const Index::Entry& entry) { return entry.date.has_value(); };
    if (index.entries.empty() || std::ranges::any_of(index.entries, has_date))
      co_return cache.keep(url_, index.dates());
    const auto known = cache.find(url_);
    const auto is_known = [&](const Index::Entry& entry) { return !!known->of(entry.key); };
    if (known && std::ranges::all_of(index.entries, is_known)) co_return known;
    co_return co_await lookup_.run(sources_tried());
  }

  Task<> release(Message& reply) {
    auto read = read_index(reply, url_.package, rule_.cutoff());
    if (auto* failure = std::get_if<Failure>(&read)) co_return record_.fail(std::move(*failure));
    // What devbox cannot read passes, since each download is checked by itself.
    Result<FilteredIndex> result = FilteredIndex{.pieces = {reply.body}, .is_all_old = false};
    if (const std::optional<Index>& index = std::get<0>(read)) {
      record_.services().package_files.add(url_of(record_.destination(), request_.head.target),
                                           *index, url_);
      const auto dates = co_await dates_of(*index);
      if (const auto* failure = std::get_if<Failure>(&dates)) co_return record_.fail(*failure);
      result = rule_.filter(*index, *std::get<0>(dates));
    }
    if (auto* failure = std::get_if<Failure>(&result)) co_return record_.fail(std::move(*failure));
    const FilteredIndex& filtered = std::get<FilteredIndex>(result);
    describe(reply.head, filtered);
    co_await reply_->pass_on(filtered.pieces);
  }

  void describe(Head& head, const FilteredIndex& filtered) {
    const std::string tag(head.fields.find("ETag").value_or(""));
    for (const char* name : {"ETag", "Last-Modified", "Accept-Ranges"}) head.fields.erase(name);
    if (filtered.is_all_old && !tag.empty()) head.fields.add("ETag", own_tag(policy_.min_age, tag));
    if (filtered.withheld.empty()) return;
    for (const char* name : {"Cache-Control", "Expires", "Content-MD5", "Content-Digest"})
      head.fields.erase(name);
    head.fields.add("Cache-Control", "no-cache");
    record_.note(audit::reasons::versions_withheld, filtered.withheld);
    // npm prints this, also to an agent that never sees devbox's summary.
    if (filtered.withholds_release && url_.package.ecosystem == config::Ecosystem::npm) {
      head.fields.add("npm-notice",
                      sys::printable(fmt::format("devbox leaves out {}: packages.min_age is {}",
                                                 filtered.withheld, policy_.min_age_text)));
    }
  }

  Request& request_;
  RequestRecord& record_;
  const config::PackagePolicy& policy_;
  PackageUrl url_;
  AgeRule rule_;
  DateLookup lookup_;
  std::string clients_tag_;
  std::optional<HeldReply> reply_;
};

}  // namespace

std::unique_ptr<Filter> package_index_filter(Request& request, PackageUrl url) {
  return std::make_unique<PackageIndex>(request, std::move(url));
}

}  // namespace devbox::proxy
