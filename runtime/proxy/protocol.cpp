#include "runtime/proxy/protocol.hpp"

namespace devbox::runtime {
namespace {

config::Address read_address(FieldReader& in) { return config::Address::parse(in.text()).value(); }

void write(FieldWriter& out, const std::vector<config::Rule>& rules) {
  out.number(rules.size());
  for (const config::Rule& rule : rules)
    out.text(rule.canonical()).text(rule.text).text(rule.source).number(rule.telemetry);
}

std::vector<config::Rule> read_list(FieldReader& in) {
  std::vector<config::Rule> rules;
  for (auto count = in.number(); count > 0; --count) {
    config::Rule& rule = rules.emplace_back(config::Rule::parse(in.text()));
    rule.text = in.text();
    rule.source = in.text();
    rule.telemetry = in.number() != 0;
  }
  return rules;
}

}  // namespace

config::Host read_host(FieldReader& in) { return config::Host::parse(in.text()).value(); }

std::uint16_t read_port(FieldReader& in) { return static_cast<std::uint16_t>(in.number()); }

void write(FieldWriter& out, const proxy::Flow& flow) {
  out.number(flow.tcp);
  out.text(flow.source.text()).number(flow.source_port);
  out.text(flow.destination.text()).number(flow.destination_port);
}

proxy::Flow read_flow(FieldReader& in) {
  return {in.number() != 0, read_address(in), read_port(in), read_address(in), read_port(in)};
}

void write(FieldWriter& out, const audit::Process* process) {
  out.number(process != nullptr);
  if (process != nullptr) out.number(process->pid).text(process->command);
}

std::optional<audit::Process> read_process(FieldReader& in) {
  if (in.number() == 0) return std::nullopt;
  return audit::Process{static_cast<int>(in.number()), std::string(in.text())};
}

void write(FieldWriter& out, const proxy::Lookup& lookup) {
  out.text(lookup.error);
  for (const auto& [address, own] : lookup.addresses) out.text(address.text()).number(own);
}

proxy::Lookup read_lookup(FieldReader& in) {
  proxy::Lookup lookup{.error = std::string(in.text())};
  while (in.has_more()) lookup.addresses.push_back({read_address(in), in.number() != 0});
  return lookup;
}

void write(FieldWriter& out, const proxy::Ruling& ruling) {
  out.number(ruling.allowed).text(ruling.reason).text(ruling.rule).text(ruling.detail);
}

proxy::Ruling read_ruling(FieldReader& in) {
  return {in.number() != 0, std::string(in.text()), std::string(in.text()), std::string(in.text())};
}

void write(FieldWriter& out, const proxy::credentials::Tokens& tokens) {
  out.text(tokens.access).text(tokens.refresh).text(tokens.id).text(tokens.scope);
  out.number(tokens.expires.has_value()).number(tokens.expires.value_or(0));
}

proxy::credentials::Tokens read_tokens(FieldReader& in) {
  proxy::credentials::Tokens tokens;
  for (std::string* text : {&tokens.access, &tokens.refresh, &tokens.id, &tokens.scope})
    *text = in.text();
  const bool expires = in.number() != 0;
  const auto time = static_cast<std::int64_t>(in.number());
  if (expires) tokens.expires = time;
  return tokens;
}

void write_rules(FieldWriter& out, const config::NetworkSettings& settings) {
  out.number(static_cast<std::uint64_t>(settings.mode)).text(settings.mode_source);
  out.number(static_cast<std::uint64_t>(settings.highest_mode));
  out.number(static_cast<std::uint64_t>(settings.unknown));
  write(out, settings.allow);
  write(out, settings.deny);
  for (const config::AddressRange& range : settings.private_ranges) out.text(range.text());
}

config::NetworkSettings read_rules(FieldReader& in) {
  config::NetworkSettings settings;
  settings.mode = read_enum(in, config::Mode::all);
  settings.mode_source = in.text();
  settings.highest_mode = read_enum(in, config::Mode::all);
  settings.unknown = read_enum(in, config::Unknown::judge);
  settings.allow = read_list(in);
  settings.deny = read_list(in);
  while (in.has_more())
    settings.private_ranges.push_back(config::AddressRange::parse(in.text()).value());
  return settings;
}

}  // namespace devbox::runtime
