#include "certs/roots.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "certs/handle.hpp"
#include "certs/pem.hpp"
#include "certs/trust.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/text.hpp"

namespace devbox::certs {
namespace {

namespace fs = std::filesystem;
using Name = Handle<X509_NAME, X509_NAME_free>;

constexpr std::size_t bundle_bytes = 16 << 20;

/// Walks to the subject (RFC 5280, 4.1). Parsing a whole certificate also loads its public key,
/// which takes twenty times as long.
Name subject_of(std::string_view der) {
  const auto* at = reinterpret_cast<const unsigned char*>(der.data());
  const unsigned char* end = at + der.size();
  // Two sequences are entered. The serial, algorithm, issuer and validity are passed over, and so
  // is the version, which has a tag of its own.
  for (int element = 0; element < 6;) {
    long length = 0;
    int tag = 0;
    int tag_class = 0;
    if ((ASN1_get_object(&at, &length, &tag, &tag_class, end - at) & 0x80) != 0) return nullptr;
    if (element >= 2) at += length;
    if (tag_class == V_ASN1_UNIVERSAL) ++element;
    if (at >= end) return nullptr;
  }
  return Name(d2i_X509_NAME(nullptr, &at, end - at));
}

/// Finds the certificates of a bundle by subject, and parses only those that are asked for.
class SubjectIndex {
 public:
  explicit SubjectIndex(const std::string& bundle) : bundle_(bundle) {}

  void build() {
    const std::lock_guard lock(mutex_);
    if (!entries_.empty()) return;
    ERR_set_mark();
    for (const std::string_view block : certificate_blocks(bundle_)) {
      if (Name subject = subject_of(to_der(block))) entries_.push_back({std::move(subject), block});
    }
    ERR_pop_to_mark();
  }

  /// Adds every certificate of `subject` to `store`, and returns one that this index keeps alive.
  X509* load(const X509_NAME& subject, X509_STORE& store) {
    const std::lock_guard lock(mutex_);
    X509* found = nullptr;
    for (Entry& entry : entries_) {
      if (X509_NAME_cmp(entry.subject.get(), &subject) != 0) continue;
      if (!entry.parsed) {
        const std::string der = to_der(entry.block);
        const auto* bytes = reinterpret_cast<const unsigned char*>(der.data());
        entry.parsed.reset(d2i_X509(nullptr, &bytes, static_cast<long>(der.size())));
      }
      if (entry.parsed && X509_STORE_add_cert(&store, entry.parsed.get()) == 1) {
        found = entry.parsed.get();
      }
    }
    return found;
  }

 private:
  struct Entry {
    Name subject;
    std::string_view block;
    Handle<X509, X509_free> parsed;
  };

  const std::string& bundle_;
  std::mutex mutex_;
  std::vector<Entry> entries_;
};

int find_by_subject(X509_LOOKUP* lookup, X509_LOOKUP_TYPE type, const X509_NAME* subject,
                    X509_OBJECT* result) noexcept {
  if (type != X509_LU_X509) return 0;
  auto& index = *static_cast<SubjectIndex*>(X509_LOOKUP_get_method_data(lookup));
  // The errors of a damaged root must not pass for errors of the handshake.
  ERR_set_mark();
  X509* found = index.load(*subject, *X509_LOOKUP_get_store(lookup));
  ERR_pop_to_mark();
  if (found == nullptr || X509_OBJECT_set1_X509(result, found) != 1) return 0;
  X509_free(found);  // OpenSSL takes the result as borrowed, and adds its own reference.
  return 1;
}

/// Never freed: stores refer to it for as long as any connection lives.
X509_LOOKUP_METHOD* lookup_method() {
  static X509_LOOKUP_METHOD* const method = [] {
    X509_LOOKUP_METHOD* made = X509_LOOKUP_meth_new("devbox roots");
    if (made != nullptr) X509_LOOKUP_meth_set_get_by_subject(made, find_by_subject);
    return made;
  }();
  return method;
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void fill_store(X509_STORE* store, SubjectIndex& index) {
  X509_LOOKUP* lookup =
      store && lookup_method() ? X509_STORE_add_lookup(store, lookup_method()) : nullptr;
  if (lookup == nullptr) throw sys::Error("cannot set up the verification of certificates");
  index.build();
  X509_LOOKUP_set_method_data(lookup, &index);
  // OpenSSL's own directory, which it reads on demand, may hold roots that the bundle lacks.
  X509_STORE_load_path(store, X509_get_default_cert_dir());
  // As in curl and Python, an intermediate that the user has installed is an anchor.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
}

struct HostRoots {
  std::string pem;  ///< Once `store` is made, with the common ones.
  SubjectIndex index{pem};
  Handle<X509_STORE, X509_STORE_free> store;
};

}  // namespace

struct Roots::State {
  void add_text(std::string_view text) {
    pem.reserve(pem.size() + text.size());
    for (const std::string_view block : certificate_blocks(text)) pem.append(block).append("\n");
  }

  /// Like other programs, this passes over a file that the environment names and nobody can read.
  void add_if_readable(const fs::path& file) {
    std::error_code error;
    const fs::path real = fs::canonical(file, error);
    if (error || !files.insert(real).second) return;
    if (!fs::is_regular_file(real, error) || ::access(real.c_str(), R_OK) != 0) return;
    add_text(sys::read_file(real, bundle_bytes, sys::Links::follow).value_or(""));
  }

  void add_directory(const fs::path& directory) {
    std::error_code error;
    // The system's directory repeats its bundle in hundreds of files.
    if (std::ranges::any_of(system_bundle_paths, [&](const fs::path& bundle) {
          return fs::equivalent(bundle.parent_path(), directory, error);
        })) {
      return;
    }
    for (const auto& entry : fs::directory_iterator(directory, error)) add_if_readable(entry);
  }

  std::string pem;
  std::set<fs::path> files;
  std::map<std::string, HostRoots> by_host;
  SubjectIndex index{pem};
};

Roots::Roots(const std::vector<std::string>& extra_files) : state_(std::make_unique<State>()) {
  for (const char* bundle : system_bundle_paths) {
    if (state_->pem.empty()) state_->add_if_readable(bundle);
  }
  state_->add_if_readable(variable("SSL_CERT_FILE"));
  state_->add_if_readable(variable("NODE_EXTRA_CA_CERTS"));
  for (const std::string_view directory : sys::split(variable("SSL_CERT_DIR"), ':')) {
    if (!directory.empty()) state_->add_directory(directory);
  }
  for (const std::string& file : extra_files) {
    const auto text = sys::read_file(file, bundle_bytes, sys::Links::follow);
    if (!text) throw sys::Error("the CA file " + file + " does not exist", "correct its path");
    if (certificate_blocks(*text).empty()) {
      throw sys::Error(file + " holds no PEM certificate",
                       "if it is DER, convert it: openssl x509 -in " + sys::shell_word(file));
    }
    state_->add_text(*text);
  }
}

Roots::~Roots() = default;

const std::string& Roots::pem() const { return state_->pem; }

void Roots::install(ssl_ctx_st& context) const {
  fill_store(SSL_CTX_get_cert_store(&context), state_->index);
  SSL_CTX_set_verify(&context, SSL_VERIFY_PEER, nullptr);
}

void Roots::add_for(const std::string& host, const std::string& pem) {
  state_->by_host[host].pem += pem;
}

void Roots::install(ssl_st& connection, const std::string& host) const {
  const auto found = state_->by_host.find(host);
  if (found == state_->by_host.end()) return;
  HostRoots& own = found->second;
  if (!own.store) {
    (own.pem += '\n') += state_->pem;
    own.store.reset(X509_STORE_new());
    fill_store(own.store.get(), own.index);
  }
  SSL_set1_verify_cert_store(&connection, own.store.get());
}

}  // namespace devbox::certs
