#pragma once

#include "audit/read/run_log.hpp"

namespace devbox::audit {

/// Visits the records of `logs`, oldest first across all of them.
void read_records(const std::vector<RunLog>& logs, const Visit& visit, const Warn& warn);

/// The ends of `logs` that hold the last `count` records that are `wanted`. It reads backwards, so
/// it takes no longer for what lies before them.
std::vector<RunLog> tails_of(std::vector<RunLog> logs, std::size_t count,
                             const std::function<bool(const Record&)>& wanted, const Warn& warn);

}  // namespace devbox::audit
