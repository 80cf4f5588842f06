#pragma once

#include <map>
#include <string>
#include <vector>

#include "audit/record.hpp"

namespace devbox::audit {

namespace reasons {
inline constexpr std::string_view package_denied = "package_denied";
inline constexpr std::string_view package_too_new = "package_too_new";
inline constexpr std::string_view package_undated = "package_undated";
inline constexpr std::string_view package_unknown = "package_unknown";
/// These are of allowed requests.
inline constexpr std::string_view versions_withheld = "versions_withheld";
inline constexpr std::string_view package_dates = "package_dates";
}  // namespace reasons

/// Whether `packages` has refused the request.
bool is_package_refusal(const Record& record);
/// Whether it was for the package's age, or for the lack of one.
bool is_age_refusal(const Record& record);

/// How to get `package`, as the log names it, whatever its age.
std::string remedy_for_age(std::string_view reason, std::string_view package);

/// What `packages` has kept out. A package manager only says that it finds no such version.
class PackageFindings {
 public:
  void add(const Record& record);
  std::vector<std::string> lines() const;

 private:
  struct Withheld {
    std::string versions;
    /// Another of its versions was fetched afterwards, so the young one was not the only choice.
    bool resolved;
    std::uint64_t turn;
  };

  std::map<std::string, std::string> refusals_;  ///< By the package.
  std::map<std::string, Withheld> withheld_;     ///< By its name.
  std::uint64_t turns_ = 0;
};

}  // namespace devbox::audit
