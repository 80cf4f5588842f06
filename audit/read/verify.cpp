#include "audit/read/verify.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "audit/log_file.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

using State = Verification::State;

/// `claimed` stands where the line after `chain` should. Reads on, to see if that one comes later.
std::string misplacement(const Chain& chain, const Chain& claimed, ForwardLines& rest) {
  const std::uint64_t place = chain.lines() + 1;
  if (claimed.lines() < place)
    return fmt::format("line {} repeats line {}", place, claimed.lines());
  for (std::uint64_t at = place + 1; const auto line = rest.next(); ++at) {
    const auto later = Chain::after(line->text);
    if (later && later->lines() == place) {
      return fmt::format("lines were reordered: line {} was moved to line {}", place, at);
    }
  }
  if (claimed.lines() == place + 1) return fmt::format("line {} was removed", place);
  return fmt::format("lines {} to {} were removed", place, claimed.lines() - 1);
}

}  // namespace

Verification verify(const OpenLog& log, std::string_view head) {
  const auto broken = [](std::string problem) {
    return Verification{State::broken, std::move(problem)};
  };
  // Asked first, since a run may end during the reading.
  const bool unclosed = log.live || ::access(unclosed_marker(log.log.path).c_str(), F_OK) == 0;
  const std::uint64_t head_line = sys::parse_number(head.substr(0, head.find(':'))).value_or(0);
  ForwardLines lines(log.file.get(), 0);
  Chain chain;
  bool closed = false;
  while (const auto line = lines.next()) {
    const std::uint64_t place = chain.lines() + 1;
    const auto claimed = Chain::after(line->text);
    const LineTag tag = tag_of(line->text);
    const bool is_header = place == 1 && tag.kind == LineKind::header;
    if (!claimed && is_header && tag.number == 1 && head.empty()) {
      const auto second = lines.next();
      if (!second || !Chain::after(second->text)) return {State::unchained};
    }
    if (!claimed) return broken(fmt::format("line {} was edited or inserted", place));
    if (claimed->lines() != place) return broken(misplacement(chain, *claimed, lines));
    if (!chain.leads_to(*claimed, line->text)) {
      return broken(fmt::format("line {} was edited", place));
    }
    if (is_header && line->text.find(R"("run":")" + log.log.run + '"') == std::string::npos) {
      return broken("line 1 is that of another run");
    }
    chain = *claimed;
    if (place == head_line && chain.head() != head) {
      return broken(fmt::format("the head differs: lines up to {} were rewritten", place));
    }
    const auto event = log.event_on(line->text);
    closed = event && event->kind != events::start;
  }
  if (lines.has_partial_line() && !unclosed) {
    return broken(fmt::format("line {} was cut short", chain.lines() + 1));
  }
  if (chain.lines() < head_line || (!closed && !unclosed)) {
    return broken(fmt::format("the lines after line {} were removed", chain.lines()));
  }
  return {closed ? State::intact : State::unclosed, "", chain.head(), chain.lines()};
}

}  // namespace devbox::audit
