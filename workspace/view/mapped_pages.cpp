#include "workspace/view/mapped_pages.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace devbox::workspace::view {
namespace {

constexpr std::size_t page_bytes = 4096;
/// Of all files. A further page is written back whole, as a network file system would.
constexpr std::size_t most_pages = 32 << 10;
std::size_t kept_pages = 0;

std::string_view without_final_zeros(std::string_view page) {
  return page.substr(0, page.find_last_not_of('\0') + 1);
}

bool write_at(int file, std::uint64_t offset, std::string_view data) {
  if (data.empty()) return true;
  const ssize_t written = ::pwrite(file, data.data(), data.size(), static_cast<off_t>(offset));
  if (written >= 0 && written < std::ssize(data)) errno = ENOSPC;
  return written == std::ssize(data);
}

/// Writes the runs of bytes in which `page` differs from `before`.
bool write_changes(int file, std::uint64_t offset, std::string_view page, std::string_view before) {
  const auto is_same = [&](std::size_t at) {
    return page[at] == (at < before.size() ? before[at] : '\0');
  };
  for (std::size_t start = 0; start < page.size(); ++start) {
    std::size_t end = start;
    while (end < page.size() && !is_same(end)) ++end;
    if (!write_at(file, offset + start, page.substr(start, end - start))) return false;
    start = end;
  }
  return true;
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

void MappedPages::note_write(std::uint64_t offset, std::string_view data) {
  const std::uint64_t end = offset + data.size();
  for (auto at = pages_.lower_bound(offset - offset % page_bytes);
       at != pages_.end() && at->first < end; ++at) {
    auto& [start, page] = *at;
    const std::uint64_t from = std::max(start, offset);
    const std::string_view part = data.substr(from - offset, start + page_bytes - from);
    page.resize(page_bytes);
    page.replace(from - start, part.size(), part);
    page.resize(without_final_zeros(page).size());
  }
}

bool MappedPages::write_back(int file, std::uint64_t offset, std::string_view data) {
  std::string present(data.size(), '\0');
  if (::pread(file, present.data(), present.size(), static_cast<off_t>(offset)) < 0) return false;
  std::size_t unwritten = 0;
  for (std::size_t at = 0; at < data.size(); at += page_bytes) {
    const std::string_view page = data.substr(at, page_bytes);
    const auto before = pages_.find(offset + at);
    if (before == pages_.end() ||
        without_final_zeros(std::string_view(present).substr(at, page.size())) == before->second) {
      continue;
    }
    if (!write_at(file, offset + unwritten, data.substr(unwritten, at - unwritten)) ||
        !write_changes(file, offset + at, page, before->second)) {
      return false;
    }
    unwritten = at + page.size();
  }
  if (!write_at(file, offset + unwritten, data.substr(unwritten))) return false;
  note_write(offset, data);
  return true;
}

}  // namespace devbox::workspace::view
