#include "workspace/git/object_keys.hpp"

#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <system_error>

#include "sys/shortage.hpp"

namespace devbox::workspace::git {
namespace {

constexpr std::array<off_t, 2> id_sizes{32, 20};
constexpr off_t most_objects = 1 << 25;

off_t number_at(int file, off_t offset) {
  std::uint32_t number = 0;
  return ::pread(file, &number, sizeof number, offset) == sizeof number ? be32toh(number) : 0;
}

}  // namespace

ObjectKey key_of_id(const unsigned char* id) {
  ObjectKey key;
  std::copy_n(id + 1, key.size(), key.begin());
  return key;
}

std::optional<ObjectKey> key_of_loose(std::string_view name) {
  if ((name.size() != 38 && name.size() != 62) ||
      name.find_first_not_of("0123456789abcdefABCDEF") != name.npos)
    return std::nullopt;
  ObjectKey key{};
  for (std::size_t i = 0; i < key.size(); ++i)
    std::from_chars(name.data() + 2 * i, name.data() + 2 * i + 2, key[i], 16);
  return key;
}

PackIndex::PackIndex(int file) : file_(file) {
  struct stat status{};
  if (::fstat(file, &status) < 0 || !S_ISREG(status.st_mode)) return;
  const bool has_header = number_at(file, 0) == 0xff744f63;
  const off_t table = (has_header ? 8 : 0) + 256 * 4;
  const off_t count = number_at(file, table - 4);
  // Only the file's size tells the hash function.
  for (const off_t size : id_sizes) {
    const off_t least = table + count * (size + (has_header ? 8 : 4)) + 2 * size;
    if (has_header ? status.st_size < least : status.st_size != least) continue;
    start_ = table + (has_header ? 0 : 4);
    stride_ = size + (has_header ? 0 : 4);
    count_ = count;
    id_size_ = static_cast<std::size_t>(size);
    return;
  }
}

bool PackIndex::holds(const std::vector<unsigned char>& id) const {
  if (id.size() != id_size_) return false;
  std::vector<unsigned char> probe(id.size());
  for (off_t low = 0, high = count_; low < high;) {
    const off_t middle = (low + high) / 2;
    if (::pread(file_, probe.data(), probe.size(), start_ + middle * stride_) != std::ssize(id))
      return false;
    if (probe == id) return true;
    if (probe < id) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return false;
}

void PackIndex::for_each(const KeyVisitor& visit) const {
  constexpr off_t batch = 4096;
  if (count_ > most_objects) throw std::system_error(EFBIG, std::generic_category());
  std::vector<unsigned char> bytes;
  ObjectKey last{};
  for (off_t done = 0; done < count_; done += batch) {
    bytes.resize(static_cast<std::size_t>(std::min(batch, count_ - done) * stride_));
    if (::pread(file_, bytes.data(), bytes.size(), start_ + done * stride_) != std::ssize(bytes))
      throw std::system_error(EIO, std::generic_category());
    for (off_t at = 0; at < std::ssize(bytes); at += stride_) {
      // The holes of a sparse file take no memory.
      if (const ObjectKey key = key_of_id(bytes.data() + at); key != last) visit(last = key);
    }
  }
}

void for_each_key(const sys::Path& path, const KeyVisitor& visit) {
  const std::string name = path.filename();
  if (const auto key = key_of_loose(name)) return visit(*key);
  if (!is_index_name(name)) return;
  const sys::Descriptor file = sys::open_at(AT_FDCWD, path, O_RDONLY, sys::Links::refuse);
  if (!file) sys::throw_if_shortage(errno, path.native());
  PackIndex(file.get()).for_each(visit);
}

void sort_keys(std::vector<ObjectKey>& keys) {
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
}

std::string_view bytes_of_keys(const std::vector<ObjectKey>& keys) {
  return {reinterpret_cast<const char*>(keys.data()), keys.size() * sizeof(ObjectKey)};
}

std::vector<ObjectKey> keys_of_bytes(std::string_view bytes) {
  std::vector<ObjectKey> keys(bytes.size() / sizeof(ObjectKey));
  if (!keys.empty()) std::memcpy(keys.data(), bytes.data(), keys.size() * sizeof(ObjectKey));
  return keys;
}

}  // namespace devbox::workspace::git
