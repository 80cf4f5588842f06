#include "workspace/view/mapped_pages.hpp"

#include <algorithm>
#include <functional>

#include "workspace/view/changed_bytes.hpp"

namespace devbox::workspace::view {
namespace {

constexpr std::size_t page_bytes = 4096;
/// Of all files. A further page is written back whole, as a network file system would.
constexpr std::size_t most_pages = 32 << 10;
std::size_t kept_pages = 0;

std::string_view without_final_zeros(std::string_view page) {
  return page.substr(0, page.find_last_not_of('\0') + 1);
}

}  // namespace

MappedPages::~MappedPages() { kept_pages -= pages_.size(); }

void MappedPages::note_read(std::uint64_t offset, std::string_view data) {
  used_ = true;
  for (std::size_t at = 0; at < data.size(); at += page_bytes) {
    if (kept_pages >= most_pages && !pages_.contains(offset + at)) continue;
    const std::string page(without_final_zeros(data.substr(at, page_bytes)));
    kept_pages += pages_.insert_or_assign(offset + at, page).second ? 1 : 0;
  }
}

void MappedPages::note(std::uint64_t offset, std::uint64_t size, std::string_view data) {
  for (auto at = pages_.lower_bound(offset - offset % page_bytes);
       at != pages_.end() && at->first < offset + size; ++at) {
    auto& [start, page] = *at;
    const std::uint64_t from = std::max(start, offset);
    const std::size_t count = std::min(start + page_bytes, offset + size) - from;
    page.resize(page_bytes);
    page.replace(from - start, count, count, '\0');
    if (!data.empty()) data.copy(&page[from - start], count, from - offset);
    page.resize(without_final_zeros(page).size());
  }
}

bool MappedPages::write_back(int file, std::uint64_t offset, std::string_view data) {
  std::string before(data.size(), '\0');
  for (std::size_t at = 0; at < data.size(); at += page_bytes) {
    const std::string_view page = data.substr(at, page_bytes);
    if (const auto kept = pages_.find(offset + at); kept != pages_.end()) {
      kept->second.copy(&before[at], page.size());
    } else {
      std::ranges::transform(page, &before[at], std::bit_not<char>());
    }
  }
  if (!write_changed_bytes(file, offset, data, before)) return false;
  note_write(offset, data);
  return true;
}

}  // namespace devbox::workspace::view
