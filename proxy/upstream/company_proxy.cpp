#include "proxy/upstream/company_proxy.hpp"

#include <boost/url/parse.hpp>
#include <openssl/evp.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::proxy {
namespace {

std::string base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::optional<CompanyProxy> parse_proxy(std::string_view written) {
  std::string text(sys::trim(written));
  if (text.empty()) return std::nullopt;
  if (text.find("://") == text.npos) text.insert(0, "http://");
  const auto url = boost::urls::parse_uri(text);
  const auto authority =
      url ? config::Authority::parse(url->encoded_host_and_port()) : std::nullopt;
  if (!authority || url->scheme_id() != boost::urls::scheme::http) {
    // The URL may hold a password, so the message does not repeat it.
    throw sys::Error(
        "the company proxy (HTTPS_PROXY, HTTP_PROXY or network.upstream) is not an http:// URL",
        "write it as http://USER:PASSWORD@HOST:PORT, with special characters percent-encoded");
  }
  return CompanyProxy{
      authority->host, authority->port.value_or(80),
      url->has_userinfo() ? "Basic " + base64(url->user() + ":" + url->password()) : ""};
}

}  // namespace

CompanyProxies::CompanyProxies(const config::UpstreamSettings& settings)
    : secure_(parse_proxy(settings.url)), plain_(parse_proxy(settings.http_url)) {
  for (const std::string& written : settings.no_proxy) {
    std::string_view entry = sys::trim(written);
    all_exempt_ = all_exempt_ || entry == "*";
    entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
    // An entry that is neither exempts nothing, as in other programs.
    if (const auto range = config::AddressRange::parse(entry)) {
      exempt_ranges_.push_back(*range);
    } else if (auto name = config::Authority::parse(entry)) {
      exempt_names_.push_back(std::move(*name));
    }
  }
}

bool CompanyProxies::is_exempt(const Destination& destination) const {
  const auto& address = destination.host.address();
  const auto in_range = [&](const config::AddressRange& range) { return range.contains(*address); };
  const auto named = [&](const config::Authority& entry) {
    return entry.port.value_or(destination.port) == destination.port &&
           (entry.host == destination.host ||
            destination.host.text().ends_with("." + entry.host.text()));
  };
  return all_exempt_ || (address && std::ranges::any_of(exempt_ranges_, in_range)) ||
         std::ranges::any_of(exempt_names_, named);
}

const CompanyProxy* CompanyProxies::choose(const Destination& destination) const {
  const auto& proxy = destination.protocol == config::Protocol::http ? plain_ : secure_;
  return proxy && !is_exempt(destination) ? &*proxy : nullptr;
}

}  // namespace devbox::proxy
