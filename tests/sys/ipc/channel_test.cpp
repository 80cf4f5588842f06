#include "sys/ipc/channel.hpp"

#include <doctest/doctest.h>

#include <random>
#include <thread>

#include "sys/ipc/handlers.hpp"
#include "sys/message.hpp"
#include "sys/process.hpp"

namespace devbox::sys::ipc {
namespace {

enum class Colour { red, green2, blue = 5 };

class Word {
 public:
  static std::optional<Word> parse(std::string_view text) {
    return text.find(' ') == text.npos ? std::optional(Word(text)) : std::nullopt;
  }
  const std::string& text() const { return text_; }
  bool operator==(const Word&) const = default;

 private:
  explicit Word(std::string_view text) : text_(text) {}
  std::string text_;
};

struct Inner {
  bool operator==(const Inner&) const = default;
  Word word;
  std::optional<std::int64_t> number;
};

struct Everything {
  bool operator==(const Everything&) const = default;
  bool flag;
  Colour colour;
  std::uint16_t port;
  std::uint64_t large;
  std::chrono::seconds time;
  Path path;
  std::vector<Inner> list;
  std::map<std::string, std::string> table;
};

struct Text {
  std::string text;
};

struct Files {
  std::vector<Descriptor> files;
};

struct Halve {
  using Reply = int;
  int number;
};

Everything sample() {
  return {true,
          Colour::blue,
          65535,
          UINT64_MAX,
          std::chrono::seconds(-3),
          "/a b",
          {{*Word::parse("x"), INT64_MIN}, {*Word::parse(""), {}}},
          {{"", std::string("\0\xff", 2)}, {"k", "v"}}};
}

template <typename T>
T decoded(std::string_view bytes) {
  std::vector<Descriptor> none;
  Decoder in(bytes, none);
  T value = decode<T>(in);
  in.finish();
  return value;
}

struct Ends {
  explicit Ends(Limits limits = unlimited) : Ends(make_socket_pair(), limits) {}
  Ends(std::pair<Descriptor, Descriptor> sockets, Limits limits)
      : ours(std::move(sockets.first), limits, "the peer"),
        peer(std::move(sockets.second), unlimited) {}

  Channel ours;
  Channel peer;
};

Handlers halving() {
  return Handlers().on<Halve>([](Halve call) {
    if (call.number % 2 != 0) throw Error("it is odd", "add one");
    return call.number / 2;
  });
}

TEST_CASE("a struct arrives with every field") {
  Ends ends;
  ends.peer.send(sample());
  CHECK((ends.ours.receive()->open<Everything>() == sample()));
}

TEST_CASE("no value is made that its type does not allow") {
  CHECK((decoded<Colour>("\x01") == Colour::green2));
  CHECK_THROWS_AS(decoded<Colour>("\x02"), Malformed);
  CHECK_THROWS_AS(decoded<Colour>("\x40"), Malformed);
  CHECK_THROWS_AS(decoded<bool>("\x02"), Malformed);
  CHECK_THROWS_AS(decoded<std::uint16_t>("\x80\x80\x04"), Malformed);
  CHECK_THROWS_AS(decoded<std::uint64_t>(std::string(9, '\xff') + "\x02"), Malformed);
  CHECK_THROWS_AS(decoded<Word>("\x01 "), Malformed);
  CHECK_THROWS_AS(decoded<std::vector<int>>("\xff\xff\xff\x7f"), Malformed);
  CHECK_THROWS_AS(decoded<bool>("\x01\x01"), Malformed);
}

TEST_CASE("a message that is cut short is malformed, and a damaged one does no harm") {
  Encoder out;
  encode(out, sample());
  for (std::size_t size = 0; size < out.bytes.size(); ++size)
    CHECK_THROWS_AS(decoded<Everything>(out.bytes.substr(0, size)), Malformed);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string bytes = out.bytes;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      const Colour colour = decoded<Everything>(bytes).colour;
      CHECK((colour == Colour::red || colour == Colour::green2 || colour == Colour::blue));
    } catch (const Malformed&) {
      ++refused;
    }
  }
  CHECK(refused > 1000);
}

TEST_CASE("a message of any size arrives whole") {
  Ends ends;
  const std::size_t full = (16 << 10) - name_of<Text>().size() - 3;
  for (const std::size_t size : {0UL, full - 1, full, full + 1, 3'000'000UL}) {
    const Text sent{std::string(size, 'x')};
    const std::jthread sender([&] { ends.peer.send(sent); });
    CHECK((ends.ours.receive()->open<Text>().text == sent.text));
  }
}

TEST_CASE("descriptors arrive in their places, however many") {
  Ends ends;
  Files sent;
  for (int i = 0; i < 40; ++i)
    sent.files.push_back(i == 7 ? Descriptor() : memory_file(std::to_string(i)));
  ends.peer.send(sent);
  const Files arrived = ends.ours.receive()->open<Files>();
  for (int i = 0; i < 40; ++i)
    CHECK(read_all(arrived.files.at(i).get(), 9).value_or("7") == std::to_string(i));
  CHECK_FALSE(arrived.files[7]);
}

TEST_CASE("the channel ends at what is past a limit or no packet of its own") {
  Ends ends({20'000});
  Files files;
  files.files.push_back(memory_file(""));
  SUBCASE("bytes") { ends.peer.send(Text{std::string(20'000, 'x')}); }
  SUBCASE("descriptors") { ends.peer.send(files); }
  for (const std::string& packet :
       {std::string("+"), std::string("?x"), std::string(17'000, '.')}) {
    SUBCASE(packet.substr(0, 2).c_str()) { REQUIRE(send_message(ends.peer.descriptor(), packet)); }
  }
  ends.peer.send(Text{"in order"});
  CHECK_FALSE(ends.ours.receive());
  CHECK_FALSE(ends.ours.receive());
  CHECK_FALSE(ends.peer.receive());
}

TEST_CASE("half a message does not hold up an event loop") {
  Ends ends;
  REQUIRE(send_message(ends.peer.descriptor(),
                       "+\x02"
                       "a"));
  CHECK_FALSE(ends.ours.try_receive());
  CHECK_FALSE(ends.ours.has_ended());
  REQUIRE(send_message(ends.peer.descriptor(), ".b"));
  CHECK(ends.ours.try_receive()->name() == "ab");
}

TEST_CASE("a call returns the reply, or throws what the handler threw, or that the peer has gone") {
  Ends ends;
  const std::jthread server([&] { halving().serve(ends.peer); });
  try {
    ends.ours.call(Halve{3});
    FAIL("no error");
  } catch (const Error& error) {
    CHECK(error.what() + ("; " + error.remedy()) == "it is odd; add one");
  }
  CHECK(ends.ours.call(Halve{-8}) == -4);
  ends.peer.shut_down();
  CHECK_THROWS_WITH_AS(ends.ours.call(Halve{2}), "the peer has ended unexpectedly", Disconnected);
}

TEST_CASE("a reply of another type is malformed") {
  Ends ends;
  ends.peer.send(Text{});
  CHECK_THROWS_AS(ends.ours.call(Halve{2}), Malformed);
}

TEST_CASE("handlers hang up on a message that they do not know") {
  Ends ends;
  ends.peer.send(Text{});
  ends.peer.send(Halve{2});
  halving().serve(ends.ours);
  CHECK_FALSE(ends.peer.receive());
}

}  // namespace
}  // namespace devbox::sys::ipc
