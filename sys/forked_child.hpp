#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sys/process.hpp"

namespace devbox::sys {

struct ForkOptions {
  const char* name;       ///< As `ps` shows it, in 15 bytes at most: "devbox-proxy".
  const char* role;       ///< As errors name it: "the proxy".
  std::vector<int> keep;  ///< These keep their numbers. Negative ones are ignored.
  int namespaces = 0;     ///< `CLONE_NEW*` flags. With any, the child must start no thread.
  /// Without a session of its own it stays in devbox's job.
  bool own_session = false;
};

/// A copy of devbox that runs one function. One that was not joined is killed and reaped.
class ForkedChild {
 public:
  ForkedChild() = default;

  /// Forks, and runs `body` in the child, which
  ///
  /// - is killed when the calling thread ends, so call it on the main one;
  /// - has only the descriptors in `keep`. Unless they are among those, standard input and output
  ///   are /dev/null, and standard error is collected for `join`;
  /// - has all signals blocked, and / as its directory;
  /// - exits when `body` returns or throws, and destroys nothing that it inherited. An inherited
  ///   `Descriptor` that was not kept is stale, so `body` must neither use nor destroy it.
  ///
  /// If the caller has threads, `body` may only make system calls. Throws if the kernel refuses.
  ForkedChild(const ForkOptions& options, const std::function<void()>& body);

  explicit operator bool() const { return static_cast<bool>(process_); }
  pid_t pid() const { return process_.pid(); }
  /// Becomes readable when the child ends.
  Descriptor watch() const { return process_.watch(); }
  /// Does nothing after `join`.
  void signal(int number) const;

  /// Waits for the end. Unless `body` returned, throws an `Error`: the cause and the remedy that it
  /// threw, or else "ROLE died (SIGNAL): the end of its standard error".
  void join();

 private:
  const char* role_ = "";
  Descriptor errors_;
  Child process_;
};

/// The end of what a program wrote to `file`, as one line, less the lines that end in `noise`.
std::string last_words(int file, std::string_view noise = "\n");

}  // namespace devbox::sys
