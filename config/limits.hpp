#pragma once

#include <chrono>
#include <cstddef>

/// Every stated limit. scripts/reference.py makes docs/reference/limits.md of the comments.
namespace devbox::config::limits {

using std::chrono::seconds;

// Policy

/// A config file.
inline constexpr std::size_t config_bytes = 1 << 20;
/// Its levels of nesting.
inline constexpr std::size_t config_depth = 32;
/// A path pattern.
inline constexpr std::size_t pattern_bytes = 1024;
/// Ways to read one request's path, where a path rule applies. Fewer for a very long path.
inline constexpr std::size_t path_readings = 128;

// Traffic

/// A request's or reply's head, or its trailers.
inline constexpr std::size_t head_bytes = 64 << 10;
/// Its fields.
inline constexpr std::size_t head_fields = 256;
/// A chunk's first line.
inline constexpr std::size_t chunk_line_bytes = 4 << 10;
/// Interim replies to one request.
inline constexpr std::size_t interim_replies = 32;
/// Connections, and requests in flight, if the descriptor limit allows. Idle connections give way
/// to new ones.
inline constexpr std::size_t connections = 4096;
/// HTTP/2 streams on one connection.
inline constexpr std::size_t streams_per_connection = 256;
/// Idle connections to origins. For a few seconds there may be as many as there are clients.
inline constexpr std::size_t idle_origin_connections = 256;
/// How long one stays idle.
inline constexpr seconds origin_idle_time{60};
/// Lookups on the host at one time. More wait their turn.
inline constexpr std::size_t concurrent_lookups = 64;
/// Names with a stand-in address. Then the oldest address is used again.
inline constexpr std::size_t synthetic_names = 65'000;
/// Resolving a name.
inline constexpr seconds resolve_time{5};
/// Connecting to an origin, and its TLS handshake, each.
inline constexpr seconds connect_time{10};
/// A client's handshake, and a head once begun, each.
inline constexpr seconds head_time{30};
/// A stream or tunnel on which nothing moves.
inline constexpr seconds silence_time{15 * 60};
/// All bodies and replies that are held whole at one time. Then a request gets a 503.
inline constexpr std::size_t held_message_bytes = 768 << 20;
/// Published ports of one run.
inline constexpr std::size_t published_ports = 256;
/// Its connections through those and through host ports.
inline constexpr std::size_t forwarded_connections = 4096;
/// Connections to each of the ssh agent, the gpg agent and Docker.
inline constexpr std::size_t channel_connections = 64;
/// pasta's start.
inline constexpr seconds pasta_start_time{30};

// Operations

/// A body that an operation rule reads, decoded. Of a push, its list of refs.
inline constexpr std::size_t operation_body_bytes = 8 << 20;
/// An uncompressed body whose operations the log names without such a rule.
inline constexpr std::size_t watched_body_bytes = 64 << 10;
/// The different operations of one request.
inline constexpr std::size_t operations = 10'000;
/// The name of one.
inline constexpr std::size_t operation_name_bytes = 300;
/// All their names.
inline constexpr std::size_t operation_list_bytes = 512 << 10;
/// The values in the top levels of a request's JSON.
inline constexpr std::size_t operation_json_values = 100'000;
/// A GraphQL document's levels of nesting.
inline constexpr std::size_t graphql_depth = 128;
/// Steps to read its root fields, their arguments and their fragments: about two for each.
inline constexpr std::size_t graphql_steps = 20'000;
/// A reply to `tools/list` from which tools are left out. A larger one keeps them all.
inline constexpr std::size_t tool_list_bytes = 4 << 20;

// Packages

/// One package's list of versions, decoded.
inline constexpr std::size_t package_index_bytes = 256 << 20;
/// The versions in it.
inline constexpr std::size_t package_index_versions = 200'000;
/// The wait for it, where devbox itself asks.
inline constexpr seconds package_index_time{120};
/// The dates of versions that a run remembers. Then it forgets them and asks again.
inline constexpr std::size_t package_dates = 500'000;
/// The space that the package cache leaves free on its disk.
inline constexpr std::size_t package_cache_free_bytes = 512 << 20;

// Credentials

/// A secret.
inline constexpr std::size_t secret_bytes = 16 << 10;
/// The shortest one, since less cannot be told from ordinary traffic.
inline constexpr std::size_t shortest_secret_bytes = 8;
/// A secret's command.
inline constexpr seconds secret_command_time{60};
/// What the leak guard reads of the masked files.
inline constexpr std::size_t masked_file_bytes = 4 << 20;
/// The values that it takes from them.
inline constexpr std::size_t masked_value_bytes = 128 << 10;
/// What it holds back of a stream, decoded.
inline constexpr std::size_t held_back_bytes = 512;
/// The same, still compressed.
inline constexpr std::size_t unsearched_bytes = 1 << 20;
/// A compressed request to a model API that is read ahead.
inline constexpr std::size_t previewed_bytes = 1 << 20;
/// Bodies that are read ahead, or decoded from Brotli or Zstandard, at one time.
inline constexpr std::size_t costly_bodies = 32;
/// A token request or reply.
inline constexpr std::size_t token_message_bytes = 64 << 10;
/// The wait for a login's lock.
inline constexpr seconds login_lock_time{25};
/// The wait for a token reply.
inline constexpr seconds token_reply_time{60};
/// A body that is read whole to sign it or to fill in a form, its reply, and one signed chunk.
inline constexpr std::size_t signed_body_bytes = 16 << 20;
/// The tokens that a run gets for its secrets: of logins, of other heads, and of other bodies.
inline constexpr std::size_t exchanged_tokens = 256;

// The log

/// One text of a record, such as a path. The rest is cut.
inline constexpr std::size_t logged_text_bytes = 2048;
/// Records of one and the same denial in each period. Further ones are counted.
inline constexpr std::size_t logged_repeats = 1000;
/// The denials of one protocol and reason in each period. Further ones are counted.
inline constexpr std::size_t denial_log_bytes = 16 << 20;
/// That period.
inline constexpr seconds denial_log_period{3600};
/// Requests to one host that are refused after their admission, at once. Then new ones get a 429.
inline constexpr std::size_t late_refusals = 1000;
/// The time in which that allowance grows back by one.
inline constexpr seconds late_refusal_time{1};
/// Flows that the firewall logs at once. Further ones are refused and counted.
inline constexpr std::size_t logged_flows_burst = 500;
/// Those that it logs in each second after that.
inline constexpr std::size_t logged_flows_per_second = 50;
/// A captured head.
inline constexpr std::size_t captured_head_bytes = 16 << 10;
/// A captured body.
inline constexpr std::size_t captured_body_bytes = 64 << 10;
/// Requests in a report, which has the latest that match.
inline constexpr std::size_t report_records = 2'000'000;
/// Its file records.
inline constexpr std::size_t report_file_records = 200'000;
/// Memory for the groups of `logs --summary`. Further groups are totalled as "(others)".
inline constexpr std::size_t summary_bytes = 16 << 20;
/// Questions that wait for you or the judge in one run.
inline constexpr std::size_t open_questions = 256;
/// Answers that a run remembers. Then it forgets them and asks again.
inline constexpr std::size_t remembered_answers = 4096;
/// The wait for each collector at the end of a run.
inline constexpr seconds shipping_exit_time{2};

// Files

/// What a sandbox can write to one guarded or secret file. Then it gets `EFBIG`.
inline constexpr std::size_t checked_file_bytes = 64 << 20;
/// Held changes of one profile. Then a write gets `EDQUOT`.
inline constexpr std::size_t held_changes = 20'000;
/// Their size.
inline constexpr std::size_t held_bytes = 256 << 20;
/// A secret file that is masked value by value. A larger one is masked as a whole.
inline constexpr std::size_t stand_in_bytes = 1 << 20;
/// Files that stay masked when they are moved, and those that stay a sandbox's own: the latest.
inline constexpr std::size_t remembered_files = 100'000;
/// Names that the view keeps in the kernel's cache.
inline constexpr std::size_t cached_names = 400'000;
/// Directories that it watches. It caches nothing of further ones.
inline constexpr std::size_t watched_directories = 100'000;
/// Those in which a new secret arms the leak guard before the sandbox has looked there.
inline constexpr std::size_t directories_watched_ahead = 4096;
/// Silence of the view's server. Then the run ends.
inline constexpr seconds view_silence_time{30};
/// Files that `--direct` masks or makes read-only. Each is a mount, which slows every later one.
inline constexpr std::size_t direct_mounts = 20'000;
/// One answer from git.
inline constexpr std::size_t git_answer_bytes = 512 << 20;
/// The wait for it.
inline constexpr seconds git_answer_time{20};

// Undo and forks

/// The files that undo records of one run. Then the run says that it keeps no more.
inline constexpr std::size_t undo_files = 1'000'000;
/// The journal of that run.
inline constexpr std::size_t undo_journal_bytes = 256 << 20;
/// What undo copies of one file that you and a run rewrite in turns.
inline constexpr std::size_t undo_recopied_bytes = 1 << 30;
/// The space that its copies of large files leave free.
inline constexpr std::size_t undo_free_bytes = 256 << 20;
/// The files that a run names at once when it cannot keep them.
inline constexpr std::size_t undo_notices = 3;
/// The runs of a project that can be undone: the latest.
inline constexpr std::size_t undo_runs = 1000;
/// A fork's name.
inline constexpr std::size_t fork_name_bytes = 64;
/// A file that `fork apply` compares by content. A larger one that the host touched counts as
/// changed.
inline constexpr std::size_t fork_digest_bytes = 64 << 20;
/// A file that it merges. A larger one is a conflict.
inline constexpr std::size_t fork_merge_bytes = 8 << 20;
/// The index and the references of one repository in a fork.
inline constexpr std::size_t fork_git_state_bytes = 512 << 20;
/// One of your shared settings that a fork can change. A file counts as 4 KiB or more.
inline constexpr std::size_t fork_shared_bytes = 4 << 20;
/// A file whose content a diff shows.
inline constexpr std::size_t diff_bytes = 8 << 20;
/// The time to compare it.
inline constexpr seconds diff_time{60};

// Images and the VM

/// What the layers of one `--image` unpack to.
inline constexpr std::size_t image_bytes = std::size_t{64} << 30;
/// Its files.
inline constexpr std::size_t image_files = 2'000'000;
/// Each of its JSON documents.
inline constexpr std::size_t image_document_bytes = 4 << 20;
/// The least `vm.memory`.
inline constexpr std::size_t vm_least_memory_bytes = 256 << 20;
/// The most.
inline constexpr std::size_t vm_most_memory_bytes = std::size_t{512} << 30;
/// `vm.cpus`.
inline constexpr std::size_t vm_cpus = 64;
/// A kernel or one of its modules, unpacked.
inline constexpr std::size_t vm_kernel_bytes = 256 << 20;
/// The guest's start.
inline constexpr seconds vm_boot_time{120};
/// One message from the guest.
inline constexpr std::size_t vm_message_bytes = 256 << 10;
/// The wait for its answer to a question.
inline constexpr seconds vm_answer_time{5};
/// What it may have sent of one stream that the reader has not taken.
inline constexpr std::size_t vm_stream_bytes = 256 << 10;
/// Its streams: terminals, pipes, and connections through ports and channels.
inline constexpr std::size_t vm_streams = 1024;
/// Each directory, such as /run, that it shares with devbox.
inline constexpr std::size_t vm_shared_bytes = 256 << 20;
/// The files in one.
inline constexpr std::size_t vm_shared_files = 16 << 10;

}  // namespace devbox::config::limits
