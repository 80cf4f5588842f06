#include "proxy/cache/entry.hpp"

#include <unistd.h>

#include <array>

#include "sys/fields.hpp"

namespace devbox::proxy::cache {
namespace {

constexpr std::string_view format = "devbox package 1";
constexpr std::size_t header_bytes = 1024;
constexpr std::size_t longest_value = 200;
constexpr std::size_t piece_bytes = 128 << 10;
constexpr std::array kept_fields{"Content-Type", "ETag", "Last-Modified"};

}  // namespace

EntryWriter::EntryWriter(sys::Descriptor file, const Head& reply)
    : file_(std::move(file)), fields_(reply.fields) {
  if (::lseek(file_.get(), header_bytes, SEEK_SET) < 0) file_.reset();
}

bool EntryWriter::add(std::string_view bytes) {
  hash_.add(bytes);
  size_ += bytes.size();
  return sys::write_all(file_.get(), bytes);
}

sys::Descriptor EntryWriter::finish(std::string_view digest) {
  const std::string own = hash_.hex();
  sys::FieldWriter header;
  header.text(format).number(size_).text(own);
  for (const char* name : kept_fields) {
    const std::string_view value = fields_.find(name).value_or("");
    header.text(value.size() <= longest_value ? value : "");
  }
  if (size_ == 0 || (!digest.empty() && digest != own) || ::lseek(file_.get(), 0, SEEK_SET) < 0 ||
      !sys::write_all(file_.get(), header.bytes)) {
    return {};
  }
  return std::move(file_);
}

EntryReader::EntryReader(int file) : file_(file) {
  std::array<char, header_bytes> bytes{};
  if (::read(file, bytes.data(), bytes.size()) != header_bytes) return;
  sys::FieldReader header{{bytes.data(), bytes.size()}};
  if (header.text() != format) return;
  reply_.length = header.number();
  digest_ = header.text();
  for (const char* name : kept_fields) {
    const std::string_view value = header.text();
    if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos) return;
    if (!value.empty()) reply_.fields.add(name, value);
  }
  reply_.fields.add("Cache-Control", "public, max-age=31536000, immutable");
  if (!header.damaged) left_ = *reply_.length;
}

std::optional<std::string_view> EntryReader::read() {
  piece_.resize(std::min<std::uint64_t>(left_, piece_bytes));
  if (at_end() || ::read(file_, piece_.data(), piece_.size()) != std::ssize(piece_))
    return std::nullopt;
  hash_.add(piece_);
  left_ -= piece_.size();
  if (at_end() && hash_.hex() != digest_) return std::nullopt;
  return piece_;
}

}  // namespace devbox::proxy::cache
