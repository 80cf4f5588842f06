#pragma once

#include <vector>

#include "config/policy/packages.hpp"
#include "proxy/packages/dates.hpp"

namespace devbox::proxy::packages {

/// One package's list of versions: an npm packument, a page of PyPI in JSON or HTML, or a file of
/// cargo's index. It holds views of the text.
struct Index {
  /// One version, or in PyPI one file.
  struct Entry {
    std::string key;  ///< As `PackageUrl::key`.
    std::string version;
    std::optional<Date> date = {};
    std::string other_key = {};     ///< Where the name of npm's tarball has another version.
    std::string_view address = {};  ///< Of its file, as a string of JSON or an attribute of HTML.
  };
  /// A stretch of the text that goes if the entries with this key, or of this version, do.
  struct Mention {
    std::string_view text;
    std::string name;
  };
  struct List {
    std::vector<Mention> mentions = {};
    bool has_commas = true;
    bool by_version = false;
  };
  struct Tag {
    std::string_view text;
    std::string_view value;
    std::string name;
  };

  /// Nothing if `text` is no such list. Throws `sys::Error` if it has too many versions.
  static std::optional<Index> read(const config::Package& package, std::string_view text);

  /// Nothing in a document is younger than its last change. That dates what has no date, if it is
  /// no later than `cutoff`.
  void date_by_last_change(std::optional<Date> changed, Date cutoff);
  Dates dates() const;

  std::string_view text;
  std::vector<Entry> entries = {};
  std::vector<List> lists = {};
  std::vector<Tag> tags = {};
  std::optional<Date> modified = {};  ///< All that npm's short form has.
};

}  // namespace devbox::proxy::packages
