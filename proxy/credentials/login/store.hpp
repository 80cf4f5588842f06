#pragma once

#include "proxy/credentials/login/tokens.hpp"

namespace devbox::proxy::credentials {

/// All that the proxy may do to one login on the host. It names no path, and writes only tokens.
class LoginStore {
 public:
  /// The agent's own locks: for the length of a refresh, and for writing its file.
  enum class Lock { refresh, write };

  virtual ~LoginStore() = default;

  /// What the file holds now. While it cannot be read, as in the middle of a save, what it held.
  virtual Tokens tokens() = 0;
  /// Throws unless a save would work, so that no refresh token is spent in vain.
  virtual void check_writable() = 0;
  /// Makes `tokens` the login, even if the file cannot be written. `adopted` if it was made inside.
  virtual void save(const Tokens& tokens, bool adopted) = 0;

  /// False if anyone holds it. Never waits. Throws if it cannot be made.
  virtual bool try_lock(Lock lock) = 0;
  /// To be called every few seconds while it is held.
  virtual void renew(Lock lock) = 0;
  virtual void unlock(Lock lock) = 0;
};

/// Holds a lock from a successful `try_take` to its own end.
class LoginLock {
 public:
  LoginLock(LoginStore& store, LoginStore::Lock lock) : store_(store), lock_(lock) {}
  LoginLock(const LoginLock&) = delete;
  LoginLock& operator=(const LoginLock&) = delete;
  ~LoginLock() {
    if (held_) store_.unlock(lock_);
  }

  [[nodiscard]] bool try_take() { return held_ = store_.try_lock(lock_); }
  void renew() const { store_.renew(lock_); }

 private:
  LoginStore& store_;
  LoginStore::Lock lock_;
  bool held_ = false;
};

}  // namespace devbox::proxy::credentials
