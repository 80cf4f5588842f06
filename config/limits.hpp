#pragma once

#include <chrono>
#include <cstddef>

/// Every stated limit. docs/limits.md lists them for users.
namespace devbox::config::limits {

using std::chrono::seconds;

inline constexpr std::size_t config_bytes = 1 << 20;
inline constexpr std::size_t config_depth = 32;

inline constexpr std::size_t head_bytes = 64 << 10;
inline constexpr std::size_t head_fields = 256;
inline constexpr std::size_t chunk_line_bytes = 4 << 10;
inline constexpr std::size_t interim_replies = 32;
inline constexpr std::size_t connections = 4096;
inline constexpr std::size_t streams_per_connection = 256;
inline constexpr std::size_t idle_origin_connections = 256;
inline constexpr std::size_t concurrent_lookups = 64;
inline constexpr std::size_t synthetic_names = 65'000;

inline constexpr std::size_t logged_text_bytes = 2048;
/// In each period: records of one denial, and bytes for the denials of one protocol and reason.
inline constexpr std::size_t logged_repeats = 100;
inline constexpr std::size_t denial_log_bytes = 16 << 20;
inline constexpr seconds denial_log_period{3600};
inline constexpr std::size_t captured_head_bytes = 16 << 10;
inline constexpr std::size_t captured_body_bytes = 64 << 10;
inline constexpr std::size_t summary_bytes = 16 << 20;

/// Flows that the firewall logs by itself. Past this, it refuses them without a record.
inline constexpr std::size_t logged_flows_per_second = 50;
inline constexpr std::size_t logged_flows_burst = 500;

inline constexpr seconds pasta_start_time{30};
inline constexpr seconds resolve_time{5};
inline constexpr seconds connect_time{10};
inline constexpr seconds head_time{30};
inline constexpr seconds silence_time{15 * 60};
inline constexpr seconds origin_idle_time{60};

}  // namespace devbox::config::limits
