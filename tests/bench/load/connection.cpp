#include "tests/bench/load/connection.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "sys/error.hpp"

namespace devbox::bench {
namespace {

constexpr std::string_view end_of_head = "\r\n\r\n";
constexpr std::size_t block_size = 1 << 16;

void require(bool condition, std::string_view failure) {
  if (!condition) throw sys::Error(std::string(failure));
}

SSL_CTX* shared_context() {
  static SSL_CTX* const context = [] {
    SSL_CTX* made = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_default_verify_paths(made);
    SSL_CTX_set_verify(made, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_read_ahead(made, 1);
    SSL_CTX_set_default_read_buffer_len(made, block_size);
    return made;
  }();
  return context;
}

sys::Descriptor dial(const std::string& authority) {
  const auto colon = authority.rfind(':');
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  require(::getaddrinfo(authority.substr(0, colon).c_str(), authority.substr(colon + 1).c_str(),
                        &hints, &found) == 0,
          "cannot resolve " + authority);
  const certs::Handle<addrinfo, freeaddrinfo> address(found);
  sys::Descriptor socket(sys::checked(::socket(AF_INET, SOCK_STREAM, 0), "socket"));
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sys::checked(::connect(socket.get(), address->ai_addr, address->ai_addrlen), "connect");
  return socket;
}

std::string base64(std::string_view text) {
  std::string encoded((text.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                  reinterpret_cast<const unsigned char*>(text.data()),
                  static_cast<int>(text.size()));
  return encoded;
}

void require_success(const std::string& head) {
  require(head.substr(std::strlen("HTTP/1.1 "), 1) == "2", head);
}

/// `proxy` is [USER:PASSWORD@]HOST:PORT.
sys::Descriptor tunnel(const std::string& proxy, const std::string& target) {
  const auto at = proxy.rfind('@');
  std::string request = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", target);
  if (at != std::string::npos) {
    request += fmt::format("Proxy-Authorization: Basic {}\r\n", base64(proxy.substr(0, at)));
  }
  sys::Descriptor socket = dial(proxy.substr(at + 1));
  require(sys::write_all(socket.get(), request + "\r\n"), "cannot write to the proxy");
  std::string head;
  while (head.find(end_of_head) == std::string::npos) {
    std::array<char, 1024> piece{};
    const auto size = ::read(socket.get(), piece.data(), piece.size());
    require(size > 0, "the proxy hung up");
    head.append(piece.data(), static_cast<std::size_t>(size));
  }
  require_success(head);
  return socket;
}

sys::Descriptor reach(const std::string& target) {
  if (const char* reverse = std::getenv("REVERSE_PROXY")) return dial(reverse);
  const char* url = std::getenv("HTTPS_PROXY");
  if (url == nullptr) return dial(target);
  const std::string proxy = url + std::strlen("http://");
  return tunnel(proxy.substr(0, proxy.find('/')), target);
}

}  // namespace

Connection::Connection(std::string host, const Connection* earlier)
    : host_(std::move(host)), socket_(reach(host_ + ":443")), tls_(SSL_new(shared_context())) {
  SSL_set_fd(tls_.get(), socket_.get());
  SSL_set_tlsext_host_name(tls_.get(), host_.c_str());
  SSL_set1_host(tls_.get(), host_.c_str());
  if (earlier != nullptr) {
    // OpenSSL spoils the session of a connection that ends without a shutdown.
    const certs::Handle<SSL_SESSION, SSL_SESSION_free> copy(
        SSL_SESSION_dup(SSL_get_session(earlier->tls_.get())));
    SSL_set_session(tls_.get(), copy.get());
  }
  require(SSL_connect(tls_.get()) == 1, "the TLS handshake failed");
  require(earlier == nullptr || SSL_session_reused(tls_.get()) == 1, "the session did not resume");
}

std::string Connection::security() const {
  const auto group = static_cast<int>(SSL_get_negotiated_group(tls_.get()));
  return fmt::format("{} {} {}", SSL_get_version(tls_.get()), SSL_group_to_name(tls_.get(), group),
                     SSL_get_cipher_name(tls_.get()));
}

void Connection::get(std::string_view path) {
  write(fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: load\r\nAccept: */*\r\n\r\n", path,
                    host_));
}

void Connection::post_json(std::string_view path, std::string_view body) {
  write(
      fmt::format("POST {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: load\r\nAccept: */*\r\n"
                  "Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
                  path, host_, body.size(), body));
}

void Connection::put(std::string_view path, std::uint64_t size) {
  write(
      fmt::format("PUT {} HTTP/1.1\r\nHost: {}\r\nContent-Length: {}\r\n\r\n", path, host_, size));
  const std::string block(block_size, 'x');
  while (size > 0) {
    const auto piece = std::string_view(block).substr(0, size);
    write(piece);
    size -= piece.size();
  }
}

std::uint64_t Connection::receive() {
  std::string head;
  while (head.find(end_of_head) == std::string::npos) head += read();
  const auto head_size = head.find(end_of_head) + end_of_head.size();
  std::uint64_t received = head.size() - head_size;
  head.resize(head_size);
  require_success(head);

  const char* field = ::strcasestr(head.c_str(), "\ncontent-length:");
  const std::uint64_t size = field != nullptr ? std::stoull(std::strchr(field, ':') + 1) : 0;
  while (received < size) received += read().size();
  return size;
}

void Connection::write(std::string_view bytes) {
  require(SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size())) > 0,
          "the connection broke while sending");
}

std::string_view Connection::read() {
  thread_local std::array<char, block_size> buffer;
  std::size_t size = 0;
  require(SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &size) == 1,
          "the connection broke while receiving");
  return {buffer.data(), size};
}

}  // namespace devbox::bench
