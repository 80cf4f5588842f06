#pragma once

#include "proxy/http/message.hpp"
#include "proxy/operations/findings.hpp"

namespace devbox::proxy::operations {

/// Names each root field `graphql:TYPE.FIELD`, wherever HTTP carries the document: in the query, a
/// form, JSON, a batch, or the body itself.
void read_graphql(const Head& head, std::string_view body, Findings& found);

}  // namespace devbox::proxy::operations
