#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace devbox::workspace::view {

/// A shared mapping inside has pages of its own, and the kernel writes each back as a whole. This
/// keeps what they held at first, so that only the bytes which the sandbox changed are written and
/// the host's writes to the rest stay.
class MappedPages {
 public:
  MappedPages() = default;
  MappedPages(const MappedPages&) = delete;
  MappedPages& operator=(const MappedPages&) = delete;
  ~MappedPages();

  bool is_used() const { return used_; }
  /// The kernel has read `data` at `offset` into its cache.
  void note_read(std::uint64_t offset, std::string_view data);
  /// It has put `data` into its cache, and into the file.
  void note_write(std::uint64_t offset, std::string_view data) { note(offset, data.size(), data); }
  void note_zeros(std::uint64_t offset, std::uint64_t size) { note(offset, size, {}); }
  /// False, with errno set, on failure.
  bool write_back(int file, std::uint64_t offset, std::string_view data);

 private:
  void note(std::uint64_t offset, std::uint64_t size, std::string_view data);

  std::map<std::uint64_t, std::string> pages_;  ///< By offset, less their final zeros.
  bool used_ = false;
};

}  // namespace devbox::workspace::view
