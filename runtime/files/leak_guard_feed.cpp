#include "runtime/files/leak_guard_feed.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"
#include "proxy/credentials/masked_values.hpp"

namespace devbox::runtime {

void LeakGuardFeed::add(const sys::Path& path, std::string content) {
  const std::lock_guard lock(mutex_);
  const std::size_t size = content.size();
  waiting_bytes_ += size;
  waiting_.emplace(size, std::pair(path, std::move(content)));
  while (waiting_bytes_ > config::limits::masked_file_bytes) {
    const auto largest = waiting_.extract(std::prev(waiting_.end()));
    waiting_bytes_ -= largest.key();
    left_out_ = largest.mapped().first;
  }
  flush();
}

void LeakGuardFeed::complete() {
  const std::lock_guard lock(mutex_);
  complete_ = true;
  flush();
}

void LeakGuardFeed::connect(Watch watch, Notify notify) {
  const std::lock_guard lock(mutex_);
  watch_ = std::move(watch);
  notify_ = std::move(notify);
  flush();
}

void LeakGuardFeed::disconnect() {
  const std::lock_guard lock(mutex_);
  watch_ = nullptr;
}

void LeakGuardFeed::flush() {
  if (!complete_ || !watch_) return;
  const auto name_of = [&](const sys::Path& path) {
    return sys::is_within(path, locations_.project)
               ? path.lexically_relative(locations_.project).native()
               : config::display_path(path, locations_);
  };
  std::vector<MaskedValue> values;
  bool full = false;
  for (const auto& [size, file] : std::exchange(waiting_, {})) {
    for (const auto& [key, value] : proxy::credentials::secret_values_in(file.second)) {
      if (known_.contains(value)) continue;
      full = known_bytes_ + value.size() > config::limits::masked_value_bytes;
      if (full) break;
      known_bytes_ += value.size();
      known_.insert(value);
      values.push_back(
          {fmt::format("{}{}in {}", key, key.empty() ? "" : " ", name_of(file.first)), value});
    }
    if (!full) continue;
    left_out_ = file.first;
    break;
  }
  waiting_bytes_ = 0;
  watch_(std::move(values));
  if (left_out_.empty() || std::exchange(told_, true)) return;
  notify_(fmt::format(
      "too much is masked for the leak guard: it does not know {} and larger masked files",
      name_of(left_out_)));
}

}  // namespace devbox::runtime
