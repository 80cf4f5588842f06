#pragma once

#include "proxy/credentials/body/scanner.hpp"
#include "sys/decoder.hpp"

namespace devbox::proxy::credentials {

/// Passes on the decoded body, so values in it can be overwritten.
std::unique_ptr<BodyScanner> decoding_scanner(sys::Coding coding, Inspection& inspection);

/// Passes on the body as it came, each part once its decoded content is found clean; a value in
/// that content stops it. With no declared coding, a body that starts like a gzip file is decoded.
std::unique_ptr<BodyScanner> watching_scanner(std::optional<sys::Coding> declared,
                                              Inspection& inspection);

}  // namespace devbox::proxy::credentials
