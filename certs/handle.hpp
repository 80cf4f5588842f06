#pragma once

#include <memory>

namespace devbox::certs {

template <auto release>
struct Releaser {
  void operator()(auto* object) const { release(object); }
};

/// The one owner of an OpenSSL object: `Handle<X509, X509_free>`.
template <typename Object, auto release>
using Handle = std::unique_ptr<Object, Releaser<release>>;

}  // namespace devbox::certs
