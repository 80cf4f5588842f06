#include "workspace/view/mapped_pages.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "workspace/view/changed_bytes.hpp"

namespace devbox::workspace::view {
namespace {

constexpr std::size_t page_bytes = 4096;
/// What a page costs beside its bytes.
constexpr std::size_t entry_bytes = 96;
/// Of all files. Twice as much is reached only while the sandbox keeps the kernel from dropping
/// pages. A further one is then written back whole, as a network file system would.
constexpr std::size_t most_bytes = 128 << 20;
std::size_t kept_bytes = 0;
std::uint64_t last_mark = 0;

}  // namespace

bool MappedPages::are_too_many() { return kept_bytes > most_bytes; }

std::uint64_t MappedPages::mark() { return ++last_mark; }

void MappedPages::forget_before(std::uint64_t mark) {
  std::erase_if(pages_, [&](const auto& entry) {
    if (entry.second.cached_at >= mark) return false;
    kept_bytes -= entry_bytes + entry.second.bytes.size();
    return true;
  });
}

void MappedPages::note_cached(std::uint64_t offset, std::uint64_t size, std::string_view data) {
  used_ = true;
  const std::uint64_t first_whole = (offset + page_bytes - 1) / page_bytes * page_bytes;
  for (std::uint64_t at = first_whole; at + page_bytes <= offset + size; at += page_bytes) {
    if (kept_bytes > 2 * most_bytes && !pages_.contains(at)) continue;
    const auto [page, is_new] = pages_.try_emplace(at);
    if (is_new) kept_bytes += entry_bytes;
    page->second.cached_at = last_mark;
  }
  update(offset, size, data);
}

void MappedPages::update(std::uint64_t offset, std::uint64_t size, std::string_view data) {
  for (auto at = pages_.lower_bound(offset - offset % page_bytes);
       at != pages_.end() && at->first < offset + size; ++at) {
    const std::uint64_t from = std::max(at->first, offset);
    const std::size_t count = std::min(at->first + page_bytes, offset + size) - from;
    std::string& kept = at->second.bytes;
    std::array<char, page_bytes> page{};
    kept.copy(page.data(), page.size());
    char* const part = &page[from - at->first];
    std::fill_n(part, count, '\0');
    if (from - offset < data.size()) data.copy(part, count, from - offset);
    const std::string_view whole(page.data(), page.size());
    kept_bytes -= kept.size();
    std::string(whole.substr(0, whole.find_last_not_of('\0') + 1)).swap(kept);
    kept_bytes += kept.size();
  }
}

bool MappedPages::write_back(int file, std::uint64_t offset, std::string_view data) {
  std::string before(data.size(), '\0');
  for (std::size_t at = 0; at < data.size(); at += page_bytes) {
    const std::string_view page = data.substr(at, page_bytes);
    if (const auto kept = pages_.find(offset + at); kept != pages_.end()) {
      kept->second.bytes.copy(&before[at], page.size());
    } else {
      std::ranges::transform(page, &before[at], std::bit_not<>());
    }
  }
  if (!write_changed_bytes(file, offset, data, before)) return false;
  update(offset, data.size(), data);
  return true;
}

}  // namespace devbox::workspace::view
