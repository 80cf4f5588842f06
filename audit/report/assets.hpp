#pragma once

#include <string_view>

/// The files beside this header, embedded at build time.
namespace devbox::audit::assets {

extern const std::string_view page_html;
extern const std::string_view page_css;
extern const std::string_view page_js;

}  // namespace devbox::audit::assets
