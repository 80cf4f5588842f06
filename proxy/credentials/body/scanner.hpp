#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/credentials/scan/watchlist.hpp"
#include "proxy/http/failure.hpp"
#include "proxy/http/message.hpp"

namespace devbox::proxy::credentials {

/// Searches one body for secret values as it streams by, in bounded memory.
class BodyScanner {
 public:
  virtual ~BodyScanner() = default;

  virtual void feed(std::string_view bytes) = 0;
  /// No value continues past what was fed so far, so none of that needs holding back.
  virtual void finish() = 0;
  /// Whether `take` has work left. More input should wait until it has none.
  virtual bool busy() const = 0;
  /// Does a bounded amount of work, and returns the bytes that may pass, which can be none. They
  /// live until the next call of any kind.
  virtual Result<std::string_view> take() = 0;
};

/// What the scanners of one body share.
struct Inspection {
  Watchlist& watchlist;
  Treatment treatment;
  std::string found = {};  ///< The name of a secret that was overwritten.

  /// As `Watchlist::treat`.
  std::optional<Failure> treat(std::span<char> traffic, bool more = false);
  /// The failure for a body that cannot be searched, and so must not pass.
  Failure unreadable(std::string_view cause) const;
};

bool is_compressed(const Head& head);

/// The scanner for the body that follows `head`, which is changed if the body will pass decoded.
/// `inspection` must outlive the scanner.
Result<std::unique_ptr<BodyScanner>> scanner_for(Head& head, Inspection& inspection);

/// Keeps the origin from answering `request` in a way that no scanner reads.
void ask_for_readable_reply(Head& request);

}  // namespace devbox::proxy::credentials
