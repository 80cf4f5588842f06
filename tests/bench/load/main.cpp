// The benchmark's HTTPS client: `bench-load MODE COUNT SECONDS`. Prints one JSON object.
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <map>
#include <vector>

#include "sys/error.hpp"
#include "tests/bench/load/connection.hpp"

namespace devbox::bench {
namespace {

constexpr const char* origin = "origin.bench.example";

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// The seconds that each request took.
using Times = std::vector<double>;

void receive_small(Connection& connection) {
  if (connection.receive() != 1024) throw sys::Error("a reply has the wrong size");
}

Connection open_and_fetch(const std::string& host, const Connection* earlier = nullptr) {
  Connection connection(host, earlier);
  connection.get("/small");
  receive_small(connection);
  return connection;
}

std::vector<Connection> open_many(std::size_t count) {
  std::vector<Connection> connections;
  while (connections.size() < count) connections.push_back(open_and_fetch(origin));
  return connections;
}

/// Runs `work` and prints its figures.
void report(const auto& work) {
  const std::string security = open_and_fetch(origin).security();
  const double start = now();
  Times times = work(start);
  const double seconds = now() - start;
  std::sort(times.begin(), times.end());
  fmt::print(R"({{"requests": {}, "seconds": {}, "p50": {}, "p99": {}, "tls": "{}"}})"
             "\n",
             times.size(), seconds, times.at(times.size() / 2), times.at(times.size() * 99 / 100),
             security);
}

void get_small(Connection& connection) { connection.get("/small"); }

constexpr std::string_view tool_call =
    R"({"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"list_issues",)"
    R"("arguments":{"owner":"acme","repo":"shop","state":"open","labels":["bug"],"limit":30}}})";

void call_tool(Connection& connection) { connection.post_json("/mcp", tool_call); }

/// The same bytes, to a path that devbox does not take for MCP.
void post_small(Connection& connection) { connection.post_json("/small", tool_call); }

/// One request at a time on each of `count` connections.
template <void (*send)(Connection&)>
void kept_alive(std::size_t count, double seconds) {
  auto connections = open_many(count);
  report([&](double start) {
    Times times;
    Times sent(count, start);
    std::vector<pollfd> waiting;
    for (auto& connection : connections) {
      send(connection);
      waiting.push_back({.fd = connection.descriptor(), .events = POLLIN});
    }
    for (std::size_t busy = count; busy > 0;) {
      sys::checked(::poll(waiting.data(), count, -1), "poll");
      for (std::size_t i = 0; i < count; ++i) {
        if (waiting[i].revents == 0) continue;
        receive_small(connections[i]);
        const double time = now();
        times.push_back(time - std::exchange(sent[i], time));
        if (time < start + seconds) {
          send(connections[i]);
        } else {
          waiting[i].fd = -1;
          --busy;
        }
      }
    }
    return times;
  });
}

double time_new_connection(const std::string& host, const Connection* earlier = nullptr) {
  const double start = now();
  const Connection connection = open_and_fetch(host, earlier);
  return now() - start;
}

/// A new connection for each request, `count` at a time.
template <bool resumes>
void reconnecting(std::size_t count, double seconds) {
  const Connection first = open_and_fetch(origin);
  report([&](double start) {
    std::vector<std::future<Times>> workers(count);
    for (auto& worker : workers) {
      worker = std::async(std::launch::async, [&] {
        Times times;
        while (now() < start + seconds)
          times.push_back(time_new_connection(origin, resumes ? &first : nullptr));
        return times;
      });
    }
    Times all;
    for (auto& worker : workers) {
      for (const double time : worker.get()) all.push_back(time);
    }
    return all;
  });
}

/// One request each to `count` names that nobody has asked for before.
void new_hosts(std::size_t count, double /*seconds*/) {
  report([&](double start) {
    Times times;
    for (std::size_t i = 0; i < count; ++i) {
      times.push_back(time_new_connection(fmt::format("h{:.0f}-{}.bench.example", start * 1e3, i)));
    }
    return times;
  });
}

void download(std::size_t bytes, double /*seconds*/) {
  Connection connection(origin);
  report([&](double start) {
    connection.get("/large");
    if (connection.receive() != bytes) throw sys::Error("the download has the wrong size");
    return Times{now() - start};
  });
}

void upload(std::size_t bytes, double /*seconds*/) {
  Connection connection(origin);
  report([&](double start) {
    connection.put("/upload", bytes);
    connection.receive();
    return Times{now() - start};
  });
}

/// Keeps `count` used connections open until the process is ended.
void hold(std::size_t count, double /*seconds*/) {
  const auto connections = open_many(count);
  fmt::print("holding\n");
  std::fflush(stdout);
  ::pause();
}

}  // namespace
}  // namespace devbox::bench

int main(int count, char** arguments) try {
  using namespace devbox::bench;
  const std::map<std::string, void (*)(std::size_t, double)> modes{
      {"kept-alive", kept_alive<get_small>},
      {"posts", kept_alive<post_small>},
      {"tool-calls", kept_alive<call_tool>},
      {"reconnecting", reconnecting<false>},
      {"resuming", reconnecting<true>},
      {"new-hosts", new_hosts},
      {"download", download},
      {"upload", upload},
      {"hold", hold}};
  if (count != 4) throw devbox::sys::Error("usage: bench-load MODE COUNT SECONDS");
  modes.at(arguments[1])(std::stoull(arguments[2]), std::stod(arguments[3]));
} catch (const std::exception& error) {
  fmt::print(stderr, "bench-load: {}\n", error.what());
  return 1;
}
