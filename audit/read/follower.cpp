#include "audit/read/follower.hpp"

#include <unistd.h>

#include <algorithm>

#include "audit/log_file.hpp"

namespace devbox::audit {

Tail::Tail(OpenLog log, std::uint64_t offset, Warn warn)
    : log_(std::move(log)),
      warn_(std::move(warn)),
      lines_(log_.file.get(), BackwardLines(log_.file.get(), offset).offset()),
      record_(log_.blank_record()) {
  record_.run_is_live = true;
}

const Record* Tail::take(const Line& line) {
  const LineTag tag = tag_of(line.text);
  const bool starts = tag.kind == LineKind::attempt || (tag.kind == LineKind::file && with_files);
  if (starts && parser_.start(line.text, record_)) {
    if (record_.finished()) return &record_;
    open[record_.id] = record_;
    return nullptr;
  }
  if (tag.kind == LineKind::progress) {
    const auto waiting = open.find(tag.number);
    if (waiting != open.end() && !parser_.merge(line.text, waiting->second))
      log_.report(line, warn_);
    return nullptr;
  }
  if (tag.kind == LineKind::outcome) {
    auto waiting = open.extract(tag.number);
    if (!waiting) return nullptr;
    record_ = std::move(waiting.mapped());
    if (!parser_.merge(line.text, record_)) log_.report(line, warn_);
    return &record_;
  }
  log_.report(line, warn_);
  return nullptr;
}

bool Tail::poll(const Visit& visit, std::size_t most) {
  // Asked first, so that no line can follow the last one read. A run locks its log before it
  // writes to it.
  const bool had_lines = ::lseek(log_.file.get(), 0, SEEK_END) > 0;
  const bool live = is_being_written(log_.file.get());
  while (most > 0) {
    const auto line = lines_.next();
    if (!line) break;
    chain_ = Chain::after(line->text);
    if (const auto event = on_event ? log_.event_on(line->text) : std::nullopt) {
      on_event(*event);
      --most;
    } else if (const Record* record = take(*line)) {
      visit(*record);
      --most;
    }
  }
  if (live || !had_lines || most == 0) return true;
  for (auto& [id, record] : open) {
    record.run_is_live = false;
    visit(record);
  }
  open.clear();
  return false;
}

Follower::Follower(std::vector<LogDirectory> directories, const std::vector<RunLog>& listed,
                   Warn warn)
    : directories_(std::move(directories)), warn_(std::move(warn)) {
  for (const RunLog& log : listed) {
    known_.insert(log.run);
    auto opened = OpenLog::open(log, ignore_warning);
    if (opened && (opened->live || RunLog::at(log.path).value_or(log).size > log.size)) {
      tails_.try_emplace(log.run, std::move(*opened), log.size, warn_);
    }
  }
}

bool Follower::adopt(const Record& record) {
  const auto tail = tails_.find(record.run);
  if (tail != tails_.end()) tail->second.open[record.id] = record;
  return tail != tails_.end();
}

void Follower::find_new_logs() {
  const auto may_have_changed = [&](const LogDirectory& directory) {
    std::error_code error;
    const auto changed = std::filesystem::last_write_time(directory.path, error);
    // A directory's time is coarse, so it is trusted only once it lies well before the last
    // listing.
    return !error && changed + std::chrono::seconds(2) >= listed_at_;
  };
  if (std::ranges::none_of(directories_, may_have_changed)) return;
  listed_at_ = std::filesystem::file_time_type::clock::now();
  for (const RunLog& log : list_logs(directories_)) {
    if (!known_.insert(log.run).second) continue;
    if (auto opened = OpenLog::open(log, warn_)) {
      tails_.try_emplace(log.run, std::move(*opened), 0, warn_);
    }
  }
}

void Follower::poll(const Visit& visit) {
  // Bounded, so that one busy run keeps neither the others nor the caller waiting.
  constexpr std::size_t records_at_a_time = 100'000;
  find_new_logs();
  for (auto tail = tails_.begin(); tail != tails_.end();) {
    tail->second.with_files = with_files;
    tail = tail->second.poll(visit, records_at_a_time) ? std::next(tail) : tails_.erase(tail);
  }
}

std::vector<RunLog> Follower::live_runs() const {
  std::vector<RunLog> runs;
  runs.reserve(tails_.size());
  for (const auto& [run, tail] : tails_) runs.push_back(tail.log());
  return runs;
}

void Follower::visit_open(const Visit& visit) const {
  for (const auto& [run, tail] : tails_) {
    for (const auto& [id, record] : tail.open) visit(record);
  }
}

}  // namespace devbox::audit
