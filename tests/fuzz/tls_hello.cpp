// A tunnel's first bytes: whatever OpenSSL takes for a hello is screened, and what is decided on a
// start stands for the whole.
#include "proxy/tls/factory.hpp"
#include "proxy/tls/sniff.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {

void examine(std::string_view input) {
  using namespace proxy;
  static TlsFactory factory(nullptr, nullptr);
  if (input.empty()) return;
  Hello whole;
  const Io read = factory.read_hello(input, whole);
  require(whole.server_name.empty() || suspect_hello(input) == Sniffed::tls);

  const std::string_view start = input.substr(0, (input.size() + 1) / 2);
  require(suspect_hello(start) == Sniffed::undecided ||
          suspect_hello(start) == suspect_hello(input));
  Hello early;
  const Io read_early = factory.read_hello(start, early);
  require(read_early == Io::blocked ||
          (read_early == read && early.server_name == whole.server_name));
}

}  // namespace devbox::fuzz
