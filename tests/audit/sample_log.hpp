#pragma once

#include <doctest/doctest.h>

#include <algorithm>

#include "audit/read/query.hpp"
#include "audit/writer.hpp"
#include "sys/error.hpp"
#include "tests/scratch.hpp"

namespace devbox::tests {

inline audit::Attempt request(bool allowed, std::string_view host, std::string_view target) {
  return {.allowed = allowed,
          .reason = allowed ? "allow_rule" : "no_rule",
          .protocol = config::Protocol::https,
          .method = "GET",
          .host = host,
          .port = 443,
          .target = target};
}

/// What a reading of some logs gives.
struct Reading {
  explicit Reading(const std::vector<audit::RunLog>& logs) {
    audit::read_records(
        logs, [&](const audit::Record& record) { records.push_back(record); },
        [&](const std::string& warning) { warnings.push_back(warning); });
  }
  explicit Reading(const Scratch& directory) : Reading(audit::list_logs(directory.path())) {}

  std::string paths() const {
    std::string all;
    for (const audit::Record& record : records) all += record.path;
    return all;
  }

  std::vector<audit::Record> records;
  std::vector<std::string> warnings;
};

}  // namespace devbox::tests
