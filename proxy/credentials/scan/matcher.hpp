#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/credentials/scan/form.hpp"
#include "proxy/credentials/scan/literals.hpp"

namespace devbox::proxy::credentials {

/// Finds forms in traffic, also where they are URL-encoded, JSON-escaped or wrapped into lines.
///
/// Decoding all traffic would be slow. Encoders leave letters and digits alone, so one fast pass
/// looks for a run of those from each form, and only the surroundings of such an anchor are
/// decoded.
class Matcher {
 public:
  struct Match {
    std::size_t form;  ///< Its index.
    Extent place;
  };

  /// `forms` is not empty. Throws as `Literals` does.
  explicit Matcher(std::vector<Form> forms);

  const Form& form(std::size_t index) const { return forms_[index]; }

  /// In no order, and a place may come more than once.
  std::vector<Match> find(std::string_view traffic) const;

 private:
  struct Anchor {
    std::size_t form;
    std::size_t end;  ///< Within the form. Zero if the anchor is itself escaped.
  };

  std::vector<std::string> choose_anchors();
  std::optional<Match> confirm(std::string_view text, Literals::Hit hit) const;
  void find_escaped(const Reading& reading, int layers, std::vector<Match>& matches) const;

  std::vector<Form> forms_;
  std::vector<Anchor> anchors_;
  Literals literals_;
};

}  // namespace devbox::proxy::credentials
