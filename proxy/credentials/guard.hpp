#pragma once

#include <memory>
#include <optional>

#include "proxy/credentials/body/filter.hpp"
#include "proxy/credentials/vault.hpp"
#include "proxy/leg.hpp"
#include "proxy/passage.hpp"

namespace devbox::proxy::credentials {

/// Stands between the client and one exchange. It checks the request for secret values and foreign
/// credentials, swaps stand-ins for values, and swaps them back in the reply.
class Guard final : public Leg {
 public:
  Guard(Vault& vault, Leg& client, Head& request, Wakeup& wakeup);

  /// Looks at the head before it is judged. Returns the refusal, if there is one.
  std::optional<Failure> screen(const Destination& destination);
  /// Once `passage` is admitted, makes the head fit to leave: it may then hold real values. False
  /// if the passage has failed.
  Task<bool> prepare(Passage& passage);
  /// Completes the passage's record, after the exchange.
  void conclude();

  Part receive() override;
  void send(const Part& part) override;
  Io flush() override;

 private:
  /// One direction's body. Its end waits until the filter has let all else pass.
  struct Body {
    bool busy() const { return filter && filter->busy(); }
    std::optional<Failure> close(const Part& part);

    Inspection inspection;
    std::unique_ptr<Filter> filter = {};
    std::optional<Part> end = {};
    Fields trailers = {};
  };

  Task<std::optional<Failure>> preview();
  Part next_from_client();
  Part refuse(Failure failure);
  std::optional<Failure> send_head(Head head);
  void pass_on_reply();
  void fail_reply(Failure failure);

  Vault& vault_;
  Leg& client_;
  Head& request_;
  Wakeup& wakeup_;
  Passage* passage_ = nullptr;
  Body up_;
  Body down_;
  /// A request body that was read ahead, and how many of its two parts are still to be received.
  std::string previewed_;
  int previewed_parts_ = 0;
  std::shared_ptr<void> preview_slot_;
  bool scrubs_ = false;
  bool replied_ = false;
  bool reply_failed_ = false;
  bool client_is_full_ = false;
};

}  // namespace devbox::proxy::credentials
