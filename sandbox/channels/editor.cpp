#include "sandbox/channels/editor.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "sandbox/channels/editor_calls.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using File = EditorCalls::File;
using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;
using WebSocket = beast::websocket::stream<Socket, false>;

constexpr const char* token_header = "X-Claude-Code-Ide-Authorization";
constexpr std::size_t message_bytes = 8 << 20;

std::optional<std::string> content_at(int directory, const sys::Path& path) {
  const sys::Descriptor file = sys::open_at(directory, path, O_RDONLY, sys::Links::refuse);
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return sys::read_all(file.get(), message_bytes);
}

/// Comparing the two covers every mask, held change and fork without knowing of any.
File look_at(const std::string& named, const FilePlan& files, int root) {
  const sys::Path path = named;
  if (!path.is_absolute() || path != path.lexically_normal()) return File::withheld;
  const auto route = sys::ResolvedPath::of(path);
  if (route.has_link_in(files.writable) || files.workspace.grant_of(route.end) == nullptr)
    return File::withheld;
  if (route.mode == 0) return File::absent;
  const auto host = content_at(AT_FDCWD, route.end);
  return host && host == content_at(root, route.end.relative_path()) ? File::shared
                                                                     : File::withheld;
}

/// One side. Reads are asynchronous, since either side may speak next; writes wait.
struct Peer {
  Peer(asio::io_context& context, int socket) : stream(context.get_executor()) {
    stream.next_layer().assign(asio::ip::tcp::v4(), ::fcntl(socket, F_DUPFD_CLOEXEC, 0));
    stream.read_message_max(message_bytes);
    stream.auto_fragment(false);
  }

  void send(const std::string& message) {
    if (!message.empty()) stream.write(asio::buffer(message));
  }

  WebSocket stream;
  beast::flat_buffer buffer;
};

}  // namespace

void filter_editor(int agent_socket, int editor_socket, const FilePlan& files, int root) try {
  asio::io_context context(1);
  Peer agent(context, agent_socket);
  Peer editor(context, editor_socket);
  const EditorLink& link = *files.editor;

  beast::http::request<beast::http::empty_body> upgrade;
  beast::http::read(agent.stream.next_layer(), agent.buffer, upgrade);
  // The port may be published, and so be open to the host's other users.
  if (upgrade[token_header] != link.inside_token) return;
  agent.buffer.clear();
  editor.stream.set_option(
      beast::websocket::stream_base::decorator([&](beast::websocket::request_type& request) {
        request.set(token_header, link.token);
        request.set(beast::http::field::sec_websocket_protocol, "mcp");
      }));
  editor.stream.handshake(fmt::format("127.0.0.1:{}", link.port), "/");
  agent.stream.set_option(
      beast::websocket::stream_base::decorator([&](beast::websocket::response_type& reply) {
        if (upgrade.count(beast::http::field::sec_websocket_protocol) > 0)
          reply.set(beast::http::field::sec_websocket_protocol, "mcp");
      }));
  agent.stream.accept(upgrade);

  EditorCalls calls([&](const std::string& path) { return look_at(path, files, root); });
  std::function<void(Peer&, Peer&)> relay = [&](Peer& from, Peer& to) {
    from.stream.async_read(from.buffer, [&](beast::error_code error, std::size_t size) {
      if (error) return context.stop();
      std::string message(static_cast<const char*>(from.buffer.data().data()), size);
      from.buffer.clear();
      const auto step = &from == &agent ? calls.from_agent(std::move(message))
                                        : calls.from_editor(std::move(message));
      to.send(step.forward);
      from.send(step.reply);
      relay(from, to);
    });
  };
  relay(agent, editor);
  relay(editor, agent);
  context.run();
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  // Either side has hung up or broken the protocol, and the agent says that the editor is gone.
}

}  // namespace devbox::sandbox
