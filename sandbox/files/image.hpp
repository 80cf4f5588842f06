#pragma once

#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Takes the host's system out of the finished plan, to make way for the request's image. Adds the
/// agents from the host, the image's variables, and its own versions of devbox's files in /etc.
/// It comes last, so that nothing in the image chooses what of the host is shown.
void adapt_to_image(Layout& layout, const config::Settings& settings, const FileRequest& request);

}  // namespace devbox::sandbox
