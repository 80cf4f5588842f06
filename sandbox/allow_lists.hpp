#pragma once

namespace devbox::sandbox {

/// Leaves every thread of this process the system calls of a proxy, for good: memory, threads, the
/// descriptors that it holds, outgoing TCP, and opening files to read. All others fail with ENOSYS,
/// which makes a newer C library fall back to an older call.
void keep_only_proxy_calls();

/// The same for the view's server: memory, threads, and files. It can make no socket or process.
void keep_only_file_calls();

}  // namespace devbox::sandbox
