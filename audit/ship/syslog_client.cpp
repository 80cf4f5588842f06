#include "audit/ship/syslog_client.hpp"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>

#include "config/limits.hpp"
#include "config/policy/address.hpp"
#include "sys/error.hpp"

namespace devbox::audit {
namespace {

namespace chrono = std::chrono;
namespace limits = config::limits;
using Transport = config::Collector::Transport;

/// getaddrinfo cannot be interrupted, so it runs on a thread that may be left behind.
std::shared_ptr<addrinfo> resolve(const config::Collector& collector, StopDeadline& deadline) {
  struct Lookup {
    sys::Pipe done = sys::make_pipe();
    std::shared_ptr<addrinfo> found;
    std::atomic<int> status = EAI_AGAIN;
  };
  const auto lookup = std::make_shared<Lookup>();
  std::thread([lookup, collector] {
    const addrinfo hints{.ai_socktype =
                             collector.transport == Transport::udp ? SOCK_DGRAM : SOCK_STREAM};
    addrinfo* found = nullptr;
    const int status = ::getaddrinfo(collector.host.c_str(), std::to_string(collector.port).c_str(),
                                     &hints, &found);
    if (status == 0) lookup->found.reset(found, ::freeaddrinfo);
    lookup->status = status;
    std::ignore = sys::write_all(lookup->done.write.get(), "x");
  }).detach();
  deadline.wait(lookup->done.read.get(), POLLIN, limits::resolve_time);
  if (const int status = lookup->status; status != 0) throw sys::Error(::gai_strerror(status));
  return lookup->found;
}

[[noreturn]] void throw_tls_failure(const SSL* connection) {
  const long verdict = connection != nullptr ? SSL_get_verify_result(connection) : X509_V_OK;
  const char* reason = verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                                            : ERR_reason_error_string(ERR_peek_last_error());
  throw sys::Error(std::string("TLS failed: ") + (reason != nullptr ? reason : "connection lost"));
}

}  // namespace

SyslogClient::SyslogClient(const ShipSettings& settings, StopDeadline& deadline)
    : deadline_(deadline) {
  const config::Collector& collector = settings.collector;
  collector.transport == Transport::local ? connect_local(collector.path)
                                          : connect_remote(collector);
  if (collector.transport == Transport::tls) start_tls(collector.host, settings);
}

void SyslogClient::connect_local(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) throw sys::Error("the socket's path is too long");
  path.copy(address.sun_path, path.size());
  socket_.reset(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sys::checked(::connect(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address),
               "cannot connect");
}

void SyslogClient::connect_remote(const config::Collector& collector) {
  const auto found = resolve(collector, deadline_);
  int error = 0;
  for (const addrinfo* at = found.get(); at != nullptr; at = at->ai_next) {
    socket_.reset(::socket(at->ai_family, at->ai_socktype | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    error = socket_ && ::connect(socket_.get(), at->ai_addr, at->ai_addrlen) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
      error = ETIMEDOUT;
      socklen_t size = sizeof error;
      if (deadline_.wait(socket_.get(), POLLOUT, limits::connect_time)) {
        ::getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
      }
    }
    if (error == 0) return;
  }
  errno = error;
  sys::throw_errno("cannot connect");
}

void SyslogClient::start_tls(const std::string& host, const ShipSettings& settings) {
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!context) throw_tls_failure(nullptr);
  settings.trust(*context);
  tls_.reset(SSL_new(context.get()), SSL_free);
  if (!tls_ || SSL_set_fd(tls_.get(), socket_.get()) != 1 ||
      SSL_set1_host(tls_.get(), host.c_str()) != 1 ||
      (!config::Address::parse(host) && SSL_set_tlsext_host_name(tls_.get(), host.c_str()) != 1)) {
    throw_tls_failure(nullptr);
  }
  if (complete(POLLIN, [&] { return SSL_connect(tls_.get()); }) == 0) throw_tls_failure(tls_.get());
}

void SyslogClient::await(short events) {
  if (!deadline_.wait(socket_.get(), events, limits::connect_time)) {
    throw sys::Error("it does not answer in time");
  }
}

std::size_t SyslogClient::complete(short events, const std::function<long()>& call) {
  for (;;) {
    ERR_clear_error();
    const long result = call();
    if (result > 0 || (result == 0 && !tls_)) return static_cast<std::size_t>(result);
    if (!tls_) {
      if (errno != EAGAIN) sys::throw_errno("the connection failed");
      await(events);
      continue;
    }
    switch (SSL_get_error(tls_.get(), static_cast<int>(result))) {
      case SSL_ERROR_ZERO_RETURN: return 0;
      case SSL_ERROR_WANT_READ: await(POLLIN); break;
      case SSL_ERROR_WANT_WRITE: await(POLLOUT); break;
      default: throw_tls_failure(tls_.get());
    }
  }
}

void SyslogClient::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t sent = complete(POLLOUT, [&]() -> long {
      return tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                  : ::write(socket_.get(), bytes.data(), bytes.size());
    });
    if (sent == 0) throw sys::Error("it closed the connection");
    bytes.remove_prefix(sent);
  }
}

void SyslogClient::finish() {
  if (tls_) SSL_shutdown(tls_.get());
  ::shutdown(socket_.get(), SHUT_WR);
  std::array<char, 4096> ignored{};
  while (deadline_.wait(socket_.get(), POLLIN, chrono::seconds(1)) &&
         sys::checked(::read(socket_.get(), ignored.data(), ignored.size()),
                      "the connection failed") > 0) {
  }
}

}  // namespace devbox::audit
