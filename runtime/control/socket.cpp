#include "runtime/control/socket.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <climits>

#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/message.hpp"
#include "sys/text.hpp"
#include "sys/unix_socket.hpp"

namespace devbox::runtime {
namespace {

/// Longer words, such as a large environment, travel in a file: the first of the descriptors.
constexpr std::size_t message_bytes = 32 << 10;
constexpr std::string_view words_in_file = "f";

sys::Path socket_directory(const config::Locations& locations) {
  return locations.state / "control";
}

std::string project_suffix(const config::Locations& locations) {
  return "." + sys::sha256_hex(locations.project.native()).substr(0, 16);
}

sys::Descriptor socket_at(const sys::Path& path, decltype(::connect) attach) {
  return sys::unix_socket_at(path, SOCK_SEQPACKET | SOCK_NONBLOCK, attach);
}

bool is_readable_within(int socket, std::chrono::milliseconds time) {
  pollfd watched{socket, POLLIN};
  return TEMP_FAILURE_RETRY(::poll(&watched, 1, static_cast<int>(time.count()))) > 0;
}

bool send_words(int socket, const Words& words, std::span<const int> descriptors = {}) {
  std::string message;
  for (const std::string& word : words) message.append(word.c_str()).push_back('\0');
  if (message.size() <= message_bytes) return sys::send_message(socket, message, descriptors);
  const sys::Descriptor file = sys::memory_file(message);
  std::vector<int> all{file.get()};
  all.insert(all.end(), descriptors.begin(), descriptors.end());
  return sys::send_message(socket, words_in_file, all);
}

/// Without words at the end of the connection.
ControlRequest receive_words(int socket) {
  std::string message(message_bytes, '\0');
  std::array<int, sys::descriptors_per_message> given{};
  message.resize(std::max<ssize_t>(sys::receive_message(socket, message, given), 0));
  ControlRequest received{.connection = socket};
  for (const int fd : given) {
    if (fd >= 0) received.descriptors.emplace_back(fd);
  }
  if (message == words_in_file && !received.descriptors.empty()) {
    message = sys::read_all(received.descriptors.front().get(), SSIZE_MAX).value_or("");
    received.descriptors.erase(received.descriptors.begin());
  }
  if (!message.ends_with('\0')) return received;
  message.pop_back();
  for (const auto word : sys::split(message, '\0')) received.words.emplace_back(word);
  return received;
}

bool is_own_user(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == ::geteuid();
}

}  // namespace

ControlServer::ControlServer(const config::Locations& locations, const std::string& run)
    : path_(LiveRun::named(locations, run).socket) {
  sys::make_private_directories(path_.parent_path());
  // Under its real name it listens from the first moment, or it would pass for a dead run's.
  const sys::Path draft = path_.parent_path() / ("." + run);
  listener_ = socket_at(draft, ::bind);
  if (!listener_ || ::listen(listener_.get(), SOMAXCONN) < 0 ||
      ::rename(draft.c_str(), path_.c_str()) < 0) {
    sys::throw_errno("cannot listen at " + path_.native(),
                     "set XDG_STATE_HOME to a directory on a local file system");
  }
  on("info", [project = locations.project](ControlRequest&) {
    return Words{project, std::to_string(::getpid())};
  });
}

ControlServer::~ControlServer() { stop(); }

void ControlServer::on(const std::string& verb, Handler handler) {
  handlers_[verb] = std::move(handler);
}

void ControlServer::start() {
  worker_.emplace([this](int stop) { serve(stop); });
}

void ControlServer::stop() {
  if (!listener_) return;
  ::unlink(path_.c_str());
  worker_.reset();
  listener_.reset();
}

void ControlServer::serve(int stop) {
  std::array<pollfd, 2> watched{{{listener_.get(), POLLIN}, {stop, POLLIN}}};
  while (TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1)) > 0 &&
         watched[1].revents == 0) {
    const sys::Descriptor connection(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection) {
      // Out of descriptors, the listener stays readable.
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    } else if (is_own_user(connection.get()) &&
               is_readable_within(connection.get(), std::chrono::seconds(5))) {
      answer(connection.get());
    }
  }
}

void ControlServer::answer(int connection) {
  ControlRequest request = receive_words(connection);
  if (request.words.empty()) return;
  const auto handler = handlers_.find(request.words.front());
  request.words.erase(request.words.begin());
  // Short enough to need no file, which could fail in turn.
  const auto fail = [&](const std::string& cause, const std::string& remedy) {
    constexpr std::size_t most = message_bytes / 4;
    send_words(connection, {"failed", cause.substr(0, most), remedy.substr(0, most)});
  };
  try {
    if (handler == handlers_.end()) throw sys::Error("this run does not offer that");
    Words reply = handler->second(request);
    reply.insert(reply.begin(), "done");
    send_words(connection, reply);
  } catch (const sys::Error& error) {
    fail(error.what(), error.remedy());
  } catch (const std::exception& error) {
    fail(error.what(), "");
  }
}

LiveRun LiveRun::named(const config::Locations& locations, const std::string& id) {
  return {id, socket_directory(locations) / (id + project_suffix(locations))};
}

std::optional<ControlReply> LiveRun::call(const Words& verb_and_words,
                                          std::span<const int> descriptors,
                                          std::chrono::milliseconds patience) const {
  sys::Descriptor connection = socket_at(socket, ::connect);
  if (!connection || ::fcntl(connection.get(), F_SETFL, 0) < 0 ||
      !send_words(connection.get(), verb_and_words, descriptors)) {
    if (errno == ENOENT || errno == ECONNREFUSED || errno == EPIPE || errno == ECONNRESET)
      return {};
    sys::throw_errno("cannot reach run " + id);
  }
  if (!is_readable_within(connection.get(), patience)) {
    throw sys::Error("run " + id + " does not answer", "if it is suspended, resume it with fg");
  }
  Words reply = receive_words(connection.get()).words;
  if (reply.empty()) return std::nullopt;
  if (reply.front() != "done") throw sys::Error(reply.at(1), reply.at(2));
  reply.erase(reply.begin());
  return ControlReply{std::move(reply), std::move(connection)};
}

std::vector<LiveRun> live_runs(const config::Locations& locations, Runs which) {
  const std::string suffix = which == Runs::of_project ? project_suffix(locations) : "";
  std::vector<LiveRun> runs;
  std::error_code error;
  for (const auto& entry :
       std::filesystem::directory_iterator(socket_directory(locations), error)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || !name.ends_with(suffix)) continue;
    if (socket_at(entry.path(), ::connect) || errno == EAGAIN) {
      runs.push_back({entry.path().stem(), entry.path()});
    } else if (errno == ECONNREFUSED) {
      ::unlink(entry.path().c_str());
    }
  }
  std::ranges::sort(runs, {}, &LiveRun::id);
  return runs;
}

}  // namespace devbox::runtime
