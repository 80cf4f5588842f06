#include "config/schema/flags.hpp"

#include <fmt/core.h>

#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

Json text(std::string content) { return {Json::Kind::string, std::move(content)}; }

Json holding(Json::Kind kind, Json item) {
  Json json{kind};
  json.items.push_back(std::move(item));
  return json;
}

Json list_of(const std::string& item) { return holding(Json::Kind::array, text(item)); }

class Flags {
 public:
  void set(const char* flag, std::vector<std::string> path, Json value) {
    for (; !path.empty(); path.pop_back()) {
      value.name = path.back();
      value = holding(Json::Kind::object, std::move(value));
    }
    documents.emplace_back(flag, std::move(value));
  }

  void add(const char* flag, const std::vector<std::string>& path,
           const std::vector<std::string>& items) {
    for (const std::string& item : items) set(flag, path, list_of(item));
  }

  void set_mode(const char* flag, const std::string& mode) {
    if (mode_flag_ != nullptr && !sys::equals_ignoring_case(mode, mode_)) {
      throw sys::Error(fmt::format("{} and {} ask for different network modes", mode_flag_, flag),
                       "give one of them");
    }
    mode_flag_ = flag;
    mode_ = mode;
    set(flag, {"network", "mode"}, text(mode));
  }

  std::vector<Document> documents;

 private:
  const char* mode_flag_ = nullptr;
  std::string mode_;
};

void set_network(Flags& layer, const Overrides& flags) {
  if (flags.learn && flags.ask)
    throw sys::Error("--learn and --ask contradict", "give one of them");
  if (!flags.network.empty()) layer.set_mode("--network", flags.network);
  if (flags.proxy) layer.set_mode("--proxy", "allow");
  if (flags.net) layer.set_mode("--net", "all");
  if (flags.learn || flags.ask) {
    const char* flag = flags.learn ? "--learn" : "--ask";
    layer.set_mode(flag, "allow");
    layer.set(flag, {"network", "unknown"}, text(flags.learn ? "learn" : "ask"));
  }
  layer.add("--allow", {"network", "allow"}, flags.allow);
  layer.add("--deny", {"network", "deny"}, flags.deny);
  layer.add("--host-port", {"network", "host_ports"}, flags.host_ports);
  for (const std::string& port : flags.publish) {
    layer.set("--publish", {"network", "publish"},
              sys::equals_ignoring_case(port, "auto") ? text(port) : list_of(port));
  }
}

}  // namespace

std::vector<Document> flag_documents(const Overrides& flags) {
  Flags layer;
  set_network(layer, flags);
  if (flags.read_only) layer.set("--read-only", {"fs", "project"}, text("ro"));
  if (flags.direct) layer.set("--direct", {"fs", "race_free"}, {Json::Kind::boolean, "false"});
  layer.add("--reveal", {"fs", "reveal"}, flags.reveal);
  layer.add("--ro", {"fs", "read"}, flags.read);
  layer.add("--rw", {"fs", "write"}, flags.write);
  for (const std::string& variable : flags.env) {
    const std::size_t equals = variable.find('=');
    if (equals == variable.npos) {
      layer.set("--env", {"env", "pass"}, list_of(variable));
    } else {
      layer.set("--env", {"env", "set", variable.substr(0, equals)},
                text(variable.substr(equals + 1)));
    }
  }
  layer.add("--with", {"with"}, flags.with);
  if (!flags.image.empty()) layer.set("--image", {"image"}, text(flags.image));
  if (flags.ptrace) layer.set("--ptrace", {"ptrace"}, {Json::Kind::boolean, "true"});
  if (!flags.backend.empty()) layer.set("--backend", {"backend"}, text(flags.backend));
  return std::move(layer.documents);
}

}  // namespace devbox::config
