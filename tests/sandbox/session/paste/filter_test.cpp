#include "sandbox/session/paste/filter.hpp"

#include <doctest/doctest.h>

#include "sandbox/session/clipboard_filter.hpp"

namespace devbox::sandbox {
namespace {

struct Images final : ImageSource {
  std::optional<sys::Path> from_clipboard() override { return "/clipboard"; }
  std::optional<sys::Path> from_file(const std::string& path) override {
    return path == "/a b.png" ? std::optional<sys::Path>("/copy") : std::nullopt;
  }
  void refuse(const std::string& /*path*/) override {}
};

/// What the command gets of a paste of `text`, after it has written `output`.
std::string pasted(const std::string& text, std::string_view output = {}) {
  Images images;
  PasteFilter filter(images);
  ClipboardFilter clipboard;
  clipboard.on_copy = [&](std::string_view copy) { filter.note_copy(copy); };
  std::string out;
  clipboard.pass_output(output, out);
  out.clear();
  for (const char& byte : "\033[200~" + text + "\033[201~") filter.pass_input({&byte, 1}, out);
  REQUIRE(out.ends_with("\033[201~"));
  return out.substr(6, out.size() - 12);
}

TEST_CASE("a pasted path of an image becomes its copy's, as each terminal spells it") {
  for (const char* text : {"/a b.png", "'/a b.png' ", "/a\\ b.png", "file:///a%20b.png\r"})
    CHECK(pasted(text) == "/copy");
  CHECK(pasted("/notes.txt \"/a b.png\"") == "/notes.txt /copy");
  for (const char* text : {"", " ", "see '/a b.png'", "/other.png", "/a\033[Ab", "'/a b.png' x"})
    CHECK(pasted(text) == text);
}

TEST_CASE("a path that the sandbox may have put on the clipboard is not followed") {
  CHECK(pasted("/a b.png", "\033]52;c;aGk=\a\033]52;c;?\a\033]52;c;aGk=\033\\") == "/copy");
  for (const char* output : {"\033]52;c;L2EgYi5wbmc=\a", "\033]52;;L2EgYi5wbmc=\033\\",
                             "\033]52;c;L2Eg*Yi5wbmc=\a", "\033]52;c;L2Eg\nYi5wbmc=\a",
                             "\033]52;c;L2Eg\a\033]52;c;Yi5wbmc=\a", "\23552;c;L2EgYi5wbmc=\234"}) {
    CAPTURE(output);
    CHECK(pasted("/a b.png", output) == "/a b.png");
  }
}

TEST_CASE("Ctrl-V pastes only as a key of its own, and no key is held back") {
  Images images;
  PasteFilter filter(images);
  std::string out;
  for (const char* keys : {"a\026", "\033[200~/a", "\003", "\033[118;5u"})
    filter.pass_input(keys, out);
  CHECK(out == "a\026\033[200~/a\003\033[200~/clipboard\033[201~");
}

}  // namespace
}  // namespace devbox::sandbox
