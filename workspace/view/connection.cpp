#include "workspace/view/connection.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>

#include "sys/error.hpp"

namespace devbox::workspace::view {
namespace {

/// `FUSE_DIRECT_IO_ALLOW_MMAP`, in the second word of the flags.
constexpr std::uint32_t direct_io_allow_mmap = 1 << 4;

// No write-back cache: it loses what the host appends meanwhile.
constexpr std::uint32_t wanted_features =
    FUSE_ASYNC_READ | FUSE_POSIX_LOCKS | FUSE_FLOCK_LOCKS | FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES |
    FUSE_AUTO_INVAL_DATA | FUSE_DO_READDIRPLUS | FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES |
    FUSE_CACHE_SYMLINKS | FUSE_HANDLE_KILLPRIV_V2 | FUSE_INIT_EXT;

}  // namespace

std::string_view Request::take_name() {
  const std::string_view name = rest_.substr(0, rest_.find('\0'));
  rest_.remove_prefix(std::min(name.size() + 1, rest_.size()));
  return name;
}

void fail(int error) { throw std::system_error(error, std::generic_category()); }

void send(int device, std::uint64_t unique, int status, std::string_view first,
          std::string_view second) {
  fuse_out_header header{
      static_cast<std::uint32_t>(sizeof(fuse_out_header) + first.size() + second.size()), status,
      unique};
  const std::array<iovec, 3> parts{{{&header, sizeof header},
                                    {const_cast<char*>(first.data()), first.size()},
                                    {const_cast<char*>(second.data()), second.size()}}};
  // It fails if the caller, or what a notification is about, has gone.
  std::ignore = ::writev(device, parts.data(), parts.size());
}

Connection::Connection(sys::Descriptor device)
    : device_(std::move(device)), buffer_(new char[buffer_bytes]) {
  sys::checked(::fcntl(device_.get(), F_SETFL, O_NONBLOCK), "cannot set up /dev/fuse");
}

std::string_view Connection::receive() {
  const ssize_t size = ::read(device_.get(), buffer_.get(), buffer_bytes);
  if (size > 0) return {buffer_.get(), static_cast<std::size_t>(size)};
  return {};
}

void Connection::negotiate(Request& request) {
  const auto offer = request.take<fuse_init_in>();
  const fuse_init_out answer{.major = FUSE_KERNEL_VERSION,
                             .minor = 38,
                             .max_readahead = offer.max_readahead,
                             .flags = offer.flags & wanted_features,
                             // A release that had to wait would come after its caller's next step.
                             .max_background = UINT16_MAX,
                             .congestion_threshold = UINT16_MAX,
                             .max_write = most_data,
                             .time_gran = 1,
                             .max_pages = static_cast<std::uint16_t>(most_data / ::getpagesize()),
                             .flags2 = offer.flags2 & direct_io_allow_mmap};
  maps_direct_files_ = answer.flags2 != 0;
  reply(request.header.unique, bytes_of(answer));
}

void Connection::reply(std::uint64_t unique, std::string_view first,
                       std::string_view second) const {
  send(device_.get(), unique, 0, first, second);
}

void Connection::reply_error(std::uint64_t unique, int error) const {
  send(device_.get(), unique, -error, {});
}

void Connection::store(std::uint64_t node, std::string_view content) const {
  const fuse_notify_store_out range{node, 0, static_cast<std::uint32_t>(content.size())};
  send(device_.get(), 0, FUSE_NOTIFY_STORE, bytes_of(range), content);
}

void Connection::grow(std::uint64_t node, std::uint64_t size) const {
  send(device_.get(), 0, FUSE_NOTIFY_STORE, bytes_of(fuse_notify_store_out{node, size}));
}

void Connection::expire_attributes(std::uint64_t node) const {
  send(device_.get(), 0, FUSE_NOTIFY_INVAL_INODE,
       bytes_of(fuse_notify_inval_inode_out{node, -1, 0}));
}

}  // namespace devbox::workspace::view
