#pragma once

#include <span>
#include <string>
#include <string_view>

#include "config/json.hpp"

namespace devbox::config {

/// The source of `document` with `item` at the end of the list at `path`, which is made if need be.
/// It only inserts, in the layout that it finds, so comments and all else stay as they are. What
/// exists of `path` must be objects, and then a list.
std::string with_list_item(const Document& document, std::span<const std::string_view> path,
                           std::string_view item);

/// The source of `document` without the item at `index` of `list`, and its comma. Comments stay.
std::string without_list_item(const Document& document, const Json& list, std::size_t index);

}  // namespace devbox::config
