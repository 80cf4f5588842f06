#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/credentials/scan/alphabet.hpp"
#include "proxy/http/failure.hpp"

namespace devbox::proxy::credentials {

class Matcher;

/// What becomes of a secret value that is found.
enum class Treatment {
  stop,   ///< On its way out: the request is refused.
  blank,  ///< On its way to the agent's own API: it is overwritten.
  scrub,  ///< On its way in: a value that has a stand-in is overwritten with that.
};

/// Calls its argument with the content of each file that git tracked at launch.
using TrackedFiles = std::function<void(const std::function<void(std::string_view)>&)>;

/// The secret values of one run. The matcher is built when traffic first needs it. For one thread.
class Watchlist {
 public:
  Watchlist();
  ~Watchlist();

  /// `name` may be logged. Without a stand-in the value is never scrubbed. One that is too short to
  /// tell from ordinary text is left out.
  void add(std::string name, std::string_view value, std::string_view stand_in = {});
  /// Values that stand in `files` may leave. The files are read once, when a value first tries to.
  void exempt(TrackedFiles files) { tracked_files_ = std::move(files); }
  bool empty() const { return entries_.empty(); }
  /// Of the values that `treatment` applies to.
  const Alphabet& alphabet(Treatment treatment) const {
    return treatment == Treatment::scrub ? scrubbed_alphabet_ : alphabet_;
  }

  /// Treats the values in `traffic`, and returns the name of one, or nothing if there is none. With
  /// `more`, a value at the very end may be left for a call that sees what follows.
  Result<std::string> treat(std::span<char> traffic, Treatment treatment, bool more = false);

  /// The refusal for `text` if it holds a value that must not leave.
  std::optional<Failure> check(std::string_view text);
  /// The same for a host name, in which dots may break up a value.
  std::optional<Failure> check_name(std::string_view name);

  /// Overwrites every value in a text for the log.
  void censor(std::string& text);

  /// Leave to use megabytes on one body, for as long as the result is kept. Null if too many have
  /// it.
  std::shared_ptr<void> reserve_memory() const;

 private:
  struct Entry {
    std::string name;
    std::string value;
    std::string substitute;
    bool has_stand_in;
    bool tracked = false;
  };

  const Matcher& matcher();
  bool is_tracked(const Entry& entry);

  std::vector<Entry> entries_;
  Alphabet alphabet_;
  Alphabet scrubbed_alphabet_;
  std::vector<std::size_t> entry_of_form_;
  std::unique_ptr<Matcher> matcher_;
  TrackedFiles tracked_files_;
  std::shared_ptr<void> reservations_ = std::make_shared<char>();
};

}  // namespace devbox::proxy::credentials
