#include "runtime/plan/loopback_names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>
#include <sstream>

namespace devbox::runtime {
namespace {

/// A hosts file that blocks advertisers has far more, and lists them after the user's own.
constexpr std::size_t most_names = 64;
constexpr std::size_t most_lines = 1000;

struct LoopbackName {
  std::string address;
  std::string name;
};

/// Adds what the host's file gives to loopback. Other names stay out: one that resolved inside
/// would reach the proxy as a bare address. So does one that a rule names, which means the host's
/// server.
void add_from_host(std::vector<LoopbackName>& names, const config::NetworkSettings& network) {
  const auto own = static_cast<std::ptrdiff_t>(names.size());
  std::ifstream file("/etc/hosts");
  std::string line;
  for (std::size_t count = 0; count < most_lines && std::getline(file, line); ++count) {
    std::istringstream words(line.substr(0, line.find('#')));
    std::string written;
    words >> written;
    const auto address = config::Address::parse(written);
    if (!address || special_kind(*address) != "loopback") continue;
    for (std::string name; names.size() < most_names && words >> name;) {
      const auto host = config::Host::parse(name);
      const auto names_it = [&](const config::Rule& rule) { return rule.covers(*host); };
      const bool is_own =
          std::ranges::count(names.begin(), names.begin() + own, name, &LoopbackName::name) > 0;
      if (host && !is_own && std::ranges::none_of(network.allow, names_it))
        names.push_back({written, host->text()});
    }
  }
}

}  // namespace

void add_loopback_names(sandbox::FileRequest& request, const config::NetworkSettings& network) {
  utsname system{};
  ::uname(&system);
  std::vector<LoopbackName> names{{"127.0.0.1", "localhost"},
                                  {"::1", "localhost"},
                                  {"::1", "ip6-localhost"},
                                  {"127.0.1.1", static_cast<const char*>(system.nodename)}};
  add_from_host(names, network);

  std::string hosts;
  // Many clients take no range, so the usual addresses are spelled out too.
  std::vector<std::string> direct{"localhost", "127.0.0.1", "::1",
                                  "0.0.0.0",   "127.0.0.2", "127.0.0.0/8"};
  for (const auto& [address, name] : names) {
    hosts += fmt::format("{} {}\n", address, name);
    for (const std::string& each : {address, name}) {
      if (std::ranges::count(direct, each) == 0) direct.push_back(each);
    }
  }
  request.files.push_back({"/etc/hosts", hosts});
  if (!network.has_egress()) return;
  request.variables["NO_PROXY"] = request.variables["no_proxy"] =
      fmt::format("{}", fmt::join(direct, ","));
}

}  // namespace devbox::runtime
