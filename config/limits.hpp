#pragma once

#include <chrono>
#include <cstddef>

/// Every stated limit. docs/limits.md lists them for users.
namespace devbox::config::limits {

using std::chrono::seconds;

inline constexpr std::size_t config_bytes = 1 << 20;
inline constexpr std::size_t config_depth = 32;
inline constexpr std::size_t pattern_bytes = 1024;
inline constexpr std::size_t path_readings = 128;

inline constexpr std::size_t head_bytes = 64 << 10;
inline constexpr std::size_t head_fields = 256;
inline constexpr std::size_t chunk_line_bytes = 4 << 10;
inline constexpr std::size_t interim_replies = 32;
inline constexpr std::size_t connections = 4096;
inline constexpr std::size_t streams_per_connection = 256;
inline constexpr std::size_t idle_origin_connections = 256;
inline constexpr std::size_t concurrent_lookups = 64;
inline constexpr std::size_t synthetic_names = 65'000;

/// A longer text in a log record, such as a path, is cut.
inline constexpr std::size_t logged_text_bytes = 2048;
/// Records of one and the same denial in each period. Further ones are only counted.
inline constexpr std::size_t logged_repeats = 1000;
/// Room in the log, in each period, for the denials of one protocol and reason.
inline constexpr std::size_t denial_log_bytes = 16 << 20;
/// The period after which the log's budgets for denials are renewed.
inline constexpr seconds denial_log_period{3600};
/// Requests to one host that may be refused after their admission at once. Then new ones get a 429.
inline constexpr std::size_t late_refusals = 1000;
/// The time in which a host's allowance of late refusals grows back by one.
inline constexpr seconds late_refusal_time{1};
/// The most of a message's header fields that a capture stores.
inline constexpr std::size_t captured_head_bytes = 16 << 10;
/// The most of a body that a capture can be set to store.
inline constexpr std::size_t captured_body_bytes = 64 << 10;
/// A report holds this many file records, the latest that match.
inline constexpr std::size_t report_file_records = 200'000;
/// A report holds this many records, the latest that match.
inline constexpr std::size_t report_records = 2'000'000;
/// Questions that wait for the user or the judge in one run. Further ones are denied at once.
inline constexpr std::size_t open_questions = 256;
/// Answers that a run remembers. Past this, it forgets them and asks again.
inline constexpr std::size_t remembered_answers = 4096;
/// How long the end of a run waits for each collector.
inline constexpr seconds shipping_exit_time{2};
/// Memory for the groups of `devbox logs --summary`. Further groups are totalled as "(others)".
inline constexpr std::size_t summary_bytes = 16 << 20;

/// Flows that the firewall logs by itself. Past this, it refuses them without a record.
inline constexpr std::size_t logged_flows_per_second = 50;
inline constexpr std::size_t logged_flows_burst = 500;
/// Published ports of one run, and its connections through those and through host ports.
inline constexpr std::size_t published_ports = 256;
inline constexpr std::size_t forwarded_connections = 4096;
/// Connections to each of the ssh agent, the gpg agent and Docker.
inline constexpr std::size_t channel_connections = 64;

/// The most that a sandbox can write to one guarded or secret file, and can have held in all.
inline constexpr std::size_t checked_file_bytes = 64 << 20;
inline constexpr std::size_t held_bytes = 256 << 20;
inline constexpr std::size_t held_changes = 20'000;
/// A larger secret file is masked as a whole.
inline constexpr std::size_t stand_in_bytes = 1 << 20;
/// Files that stay masked when they are moved, and secret-named ones that stay a sandbox's own.
inline constexpr std::size_t remembered_files = 100'000;
/// Names that the view keeps in the kernel's cache.
inline constexpr std::size_t cached_names = 400'000;
/// Directories that the view watches. It caches nothing of further ones.
inline constexpr std::size_t watched_directories = 100'000;
/// Those of them that it watches for new secrets before the sandbox has looked into them.
inline constexpr std::size_t directories_watched_ahead = 4096;
/// Masks and read-only files under `--direct`. Each is a mount, which slows every later one.
inline constexpr std::size_t direct_mounts = 20'000;
/// The files that one run's undo record follows, and the size of its journal.
inline constexpr std::size_t undo_files = 1'000'000;
inline constexpr std::size_t undo_journal_bytes = 256 << 20;
/// What it copies of one file that the host and the sandbox rewrite in turns.
inline constexpr std::size_t undo_recopied_bytes = 1 << 30;
/// The space that no copy for undo takes from the disk.
inline constexpr std::size_t undo_free_bytes = 256 << 20;
/// The files that a run names at once when it cannot keep them.
inline constexpr std::size_t undo_notices = 3;
/// The runs of a project that can be undone.
inline constexpr std::size_t undo_runs = 1000;
/// A view that gives no sign of life for this long ends the run.
inline constexpr seconds view_silence_time{30};
inline constexpr std::size_t git_answer_bytes = 512 << 20;
inline constexpr seconds git_answer_time{20};

inline constexpr seconds pasta_start_time{30};

/// What the layers of one `--image` unpack to, and each of its JSON documents.
inline constexpr std::size_t image_bytes = std::size_t{64} << 30;
inline constexpr std::size_t image_files = 2'000'000;
inline constexpr std::size_t image_document_bytes = 4 << 20;

inline constexpr std::size_t vm_least_memory_bytes = 256 << 20;
inline constexpr std::size_t vm_most_memory_bytes = std::size_t{512} << 30;
inline constexpr std::size_t vm_cpus = 64;
/// A kernel or one of its modules, unpacked.
inline constexpr std::size_t vm_kernel_bytes = 256 << 20;
inline constexpr seconds vm_boot_time{120};
/// One message from the guest, and how long devbox waits for the answer to a question.
inline constexpr std::size_t vm_message_bytes = 256 << 10;
inline constexpr seconds vm_answer_time{5};
/// What the guest may have sent of one stream that its reader has not taken.
inline constexpr std::size_t vm_stream_bytes = 256 << 10;
inline constexpr std::size_t vm_streams = 1024;
/// The host's memory for each directory, such as /run, that the guest shares with devbox.
inline constexpr std::size_t vm_shared_bytes = 256 << 20;
inline constexpr std::size_t vm_shared_files = 16 << 10;

inline constexpr std::size_t secret_bytes = 16 << 10;
/// A shorter value cannot be told from ordinary traffic.
inline constexpr std::size_t shortest_secret_bytes = 8;
/// How much of the masked files the leak guard reads, and how much of that it takes as values.
inline constexpr std::size_t masked_file_bytes = 4 << 20;
inline constexpr std::size_t masked_value_bytes = 128 << 10;
/// The most of a stream that waits for what follows: decoded, and still compressed.
inline constexpr std::size_t held_back_bytes = 512;
inline constexpr std::size_t unsearched_bytes = 1 << 20;
/// A compressed request to a model API is read ahead up to this size.
inline constexpr std::size_t previewed_bytes = 1 << 20;
/// Bodies that are read ahead, or decoded from Brotli or Zstandard, at one time.
inline constexpr std::size_t costly_bodies = 32;
inline constexpr std::size_t token_message_bytes = 64 << 10;
inline constexpr seconds secret_command_time{60};
inline constexpr seconds login_lock_time{25};
inline constexpr seconds token_reply_time{60};

/// A body that is read whole to sign it or to fill in a form, its reply, and one signed chunk.
inline constexpr std::size_t signed_body_bytes = 16 << 20;
/// The tokens that a run may get in exchange for its secrets.
inline constexpr std::size_t exchanged_tokens = 256;

/// All bodies and replies that filters hold whole at one time.
inline constexpr std::size_t held_message_bytes = 768 << 20;

/// One package's list of versions, decoded.
inline constexpr std::size_t package_index_bytes = 256 << 20;
inline constexpr std::size_t package_index_versions = 200'000;
/// The dates of versions that a run remembers. Past this, it forgets them and asks again.
inline constexpr std::size_t package_dates = 500'000;
/// The space that the package cache leaves free on its disk.
inline constexpr std::size_t package_cache_free_bytes = 512 << 20;
inline constexpr seconds package_index_time{120};

/// A body that an operation rule reads, decoded. Of a push, the part ahead of the pack.
inline constexpr std::size_t operation_body_bytes = 8 << 20;
/// Without such a rule, the log names the operations of a body up to this size.
inline constexpr std::size_t watched_body_bytes = 64 << 10;
/// The different operations of one request, one's name, and all their names.
inline constexpr std::size_t operations = 10'000;
inline constexpr std::size_t operation_name_bytes = 300;
inline constexpr std::size_t operation_list_bytes = 512 << 10;
/// The values in the top levels of a request's JSON.
inline constexpr std::size_t operation_json_values = 100'000;
inline constexpr std::size_t graphql_depth = 128;
/// The work for the root fields of one request, their arguments and the fragments that hold them.
inline constexpr std::size_t graphql_steps = 20'000;
/// A larger answer to `tools/list` keeps all its tools.
inline constexpr std::size_t tool_list_bytes = 4 << 20;

inline constexpr seconds resolve_time{5};
inline constexpr seconds connect_time{10};
inline constexpr seconds head_time{30};
inline constexpr seconds silence_time{15 * 60};
inline constexpr seconds origin_idle_time{60};

inline constexpr std::size_t fork_name_bytes = 64;
/// A larger file that the host only touched counts as changed when a fork is applied.
inline constexpr std::size_t fork_digest_bytes = 64 << 20;
/// A larger file that both sides changed is a conflict.
inline constexpr std::size_t fork_merge_bytes = 8 << 20;
/// The index and the references of one repository.
inline constexpr std::size_t fork_git_state_bytes = 512 << 20;
/// A larger one of the user's settings stays read-only in a fork. A file counts as 4 KiB or more.
inline constexpr std::size_t fork_shared_bytes = 4 << 20;
/// A diff gives only the sizes of larger files, and this long to compare two.
inline constexpr std::size_t diff_bytes = 8 << 20;
inline constexpr seconds diff_time{60};

}  // namespace devbox::config::limits
