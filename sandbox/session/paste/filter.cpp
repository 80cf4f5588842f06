#include "sandbox/session/paste/filter.hpp"

#include <algorithm>

#include "config/agents/shell_words.hpp"
#include "sys/base64.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using Text = std::string_view;

constexpr Text paste_start = "\033[200~";
constexpr Text paste_end = "\033[201~";
constexpr std::size_t path_list_bytes = 8 << 10;
constexpr std::size_t copied_bytes = 4 << 20;

/// Plain, in kitty's keyboard protocol, also with Num Lock or Caps Lock, and in xterm's.
bool is_control_v(Text key) {
  return key == "\026" || key == "\033[118;5u" || key == "\033[118;133u" || key == "\033[118;69u" ||
         key == "\033[118;5:1u" || key == "\033[27;5;118~";
}

/// Terminals drop and convert other characters on the way.
std::string letters_of(Text text) {
  std::string letters;
  std::ranges::copy_if(text, std::back_inserter(letters),
                       [](unsigned char c) { return std::isalnum(c) != 0; });
  return letters;
}

/// `text` is the start of a paste, up to a part of its end mark.
bool may_be_paths(Text text) {
  const std::size_t escape = std::min(text.find('\033'), text.size());
  const auto is_key = [](unsigned char c) { return c < ' ' && c != '\r' && c != '\n'; };
  return text.size() < path_list_bytes && paste_end.starts_with(text.substr(escape)) &&
         (escape == 0 || Text("/~f'\" ").find(text.front()) != Text::npos) &&
         std::ranges::none_of(text.substr(0, escape), is_key);
}

/// The path that a word of a paste stands for, or nothing.
std::string path_of(Text word) {
  if (!word.starts_with("file:///"))
    return std::string(word.starts_with('/') || word.starts_with("~/") ? word : "");
  std::string path;
  for (std::size_t at = 7; at < word.size(); ++at) {
    const auto byte =
        word[at] == '%' ? sys::parse_number(word.substr(at + 1, 2), 16) : std::nullopt;
    path += byte && *byte != 0 ? static_cast<char>(*byte) : word[at];
    if (byte && *byte != 0) at += 2;
  }
  return path;
}

}  // namespace

void PasteFilter::pass_input(Text bytes, std::string& out) {
  if (!paste_ && is_control_v(bytes)) {
    if (const auto copy = images_.from_clipboard()) {
      out.append(paste_start).append(copy->native()).append(paste_end);
      return;
    }
  }
  for (const char byte : bytes) {
    if (!paste_) {
      out += byte;
      if (out.ends_with(paste_start)) paste_.emplace();
      continue;
    }
    *paste_ += byte;
    if (paste_->ends_with(paste_end)) {
      paste_->resize(paste_->size() - paste_end.size());
      out.append(with_copies(*paste_)).append(paste_end);
      paste_.reset();
    } else if (!may_be_paths(*paste_)) {
      out += *paste_;
      paste_.reset();
    }
  }
}

void PasteFilter::note_copy(Text parameters) {
  const std::size_t separator = parameters.find(';');
  const Text encoded = parameters.substr(separator + 1);
  const auto text = separator == Text::npos ? std::nullopt : sys::from_base64(encoded);
  // Terminals differ in what they make of any other spelling.
  if (!copied_ || !text || sys::to_base64(*text) != encoded || copied_->size() > copied_bytes) {
    copied_.reset();
  } else {
    *copied_ += letters_of(*text);
  }
}

/// A paste with anything but paths in it is text, of which the user may not know every word.
std::string PasteFilter::with_copies(Text text) {
  std::vector<std::string> words = config::shell_words(text);
  const auto is_path = [](const std::string& word) { return !path_of(word).empty(); };
  // A single path may have its spaces unquoted.
  if (!std::ranges::all_of(words, is_path)) words = {std::string(sys::trim(text))};
  if (words.empty() || !is_path(words.front())) return std::string(text);
  if (!copied_ || copied_->find(letters_of(text)) != Text::npos) {
    images_.refuse(path_of(words.front()));
    return std::string(text);
  }
  std::string pasted;
  bool changed = false;
  for (const std::string& word : words) {
    const auto copy = images_.from_file(path_of(word));
    changed |= copy.has_value();
    pasted += (pasted.empty() ? "" : " ") + (copy ? copy->native() : sys::shell_word(word));
  }
  return changed ? pasted : std::string(text);
}

}  // namespace devbox::sandbox
