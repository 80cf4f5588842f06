#include "audit/read/query.hpp"

#include <algorithm>
#include <map>
#include <queue>

#include "audit/read/run_reader.hpp"

namespace devbox::audit {
namespace {

/// Where a record stands among those of all logs.
struct Place {
  auto operator<=>(const Place&) const = default;

  Time time;
  std::size_t log;
  std::uint64_t offset = 0;
};

using EarliestFirst = std::priority_queue<Place, std::vector<Place>, std::greater<>>;

/// Offers the records of a log, last first, with their offsets, until `take` returns false.
void read_backwards(const OpenLog& log, LineParser& parser,
                    const std::function<bool(const Record&, std::uint64_t)>& take) {
  std::unordered_map<std::uint64_t, std::string> outcomes;
  Record record = log.blank_record();
  BackwardLines lines(log.file.get(), log.log.size);
  while (const auto line = lines.next()) {
    const LineTag tag = tag_of(line->text);
    if (tag.updates_attempt() && !log.log.files && !outcomes.contains(tag.number)) {
      outcomes[tag.number].assign(line->text).append(Line::padding, ' ');
    }
    if (tag.kind != (log.log.files ? LineKind::file : LineKind::attempt) ||
        !parser.start(line->text, record))
      continue;
    if (const auto outcome = outcomes.extract(tag.number)) {
      const std::string& padded = outcome.mapped();
      std::ignore = parser.merge({padded.data(), padded.size() - Line::padding}, record);
    }
    if (!take(record, line->offset)) return;
  }
}

}  // namespace

void read_records(const std::vector<RunLog>& logs, const Visit& visit, const Warn& warn) {
  struct Source {
    std::unique_ptr<RunReader> reader;
    const Record* record = nullptr;
  };
  LineParser parser;
  std::vector<Source> sources(logs.size());
  // A log waits, closed, for the time at which its run started: few are ever open at once.
  EarliestFirst queue;
  for (std::size_t i = 0; i < logs.size(); ++i) {
    if (const auto second = time_in_name(logs[i].run)) {
      queue.push({*second, i});
    } else if (const auto log = OpenLog::open(logs[i], warn)) {
      queue.push({log->started, i});
    }
  }
  while (!queue.empty()) {
    const std::size_t index = queue.top().log;
    queue.pop();
    auto& [reader, record] = sources[index];
    if (!reader) {
      auto log = OpenLog::open(logs[index], warn);
      if (!log) continue;
      reader = std::make_unique<RunReader>(std::move(*log), parser, warn);
      record = reader->next();
    }
    while (record != nullptr && (queue.empty() || Place{record->time, index} < queue.top())) {
      visit(*record);
      record = reader->next();
    }
    if (record != nullptr) {
      queue.push({record->time, index});
    } else {
      reader.reset();
    }
  }
}

std::vector<RunLog> tails_of(std::vector<RunLog> logs, std::size_t count,
                             const std::function<bool(const Record&)>& wanted, const Warn& warn) {
  if (count == 0) return {};
  LineParser parser;
  EarliestFirst last;
  const auto too_early = [&](const Place& place) {
    return last.size() == count && place < last.top();
  };
  for (std::size_t index = logs.size(); index-- > 0;) {
    if (too_early({logs[index].modified, index})) continue;
    const auto log = OpenLog::open(logs[index], warn);
    if (!log) continue;
    Time time = Time::max();
    read_backwards(*log, parser, [&](const Record& record, std::uint64_t offset) {
      time = std::min(time, record.time);  // The clock may have been set back.
      if (too_early({time, index, offset})) return false;
      if (wanted(record)) last.push({time, index, offset});
      if (last.size() > count) last.pop();
      return true;
    });
  }
  std::map<std::size_t, std::uint64_t> starts;
  for (; !last.empty(); last.pop()) starts.emplace(last.top().log, last.top().offset);
  std::vector<RunLog> tails;
  for (const auto& [index, start] : starts) {
    tails.push_back(std::move(logs[index]));
    tails.back().start = start;
  }
  return tails;
}

}  // namespace devbox::audit
