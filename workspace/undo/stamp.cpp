#include "workspace/undo/stamp.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>

#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace::undo {

Stamp Stamp::of(int directory, const char* name, const struct statx& status) {
  Stamp stamp{status.stx_mode};
  if (stamp.is_file()) {
    stamp.size = status.stx_size;
    stamp.modified = since_epoch({status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec});
  } else if (S_ISLNK(stamp.mode)) {
    stamp.text.resize(PATH_MAX);
    stamp.text.resize(
        std::max<ssize_t>(::readlinkat(directory, name, stamp.text.data(), PATH_MAX), 0));
  }
  return stamp;
}

}  // namespace devbox::workspace::undo
