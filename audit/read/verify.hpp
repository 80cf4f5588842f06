#pragma once

#include <string>

#include "audit/read/run_log.hpp"

namespace devbox::audit {

/// What a log's hash chain shows.
struct Verification {
  enum class State {
    intact,
    unclosed,   ///< Intact as far as it goes. Its run is live, or was killed.
    unchained,  ///< Of version 1.
    broken,
  };

  State state;
  std::string problem;  ///< If it is broken: the first line at fault, and what became of it.
  std::string head;
  std::uint64_t lines = 0;
};

/// `head`, unless it is empty, was noted elsewhere and must be on the chain.
Verification verify(const OpenLog& log, std::string_view head = {});

}  // namespace devbox::audit
