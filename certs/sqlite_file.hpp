#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

/// Lays out a tiny database directly (sqlite.org/fileformat2.html): loading SQLite and running it
/// would hold up every launch.
namespace devbox::certs::sqlite {

struct Text {
  std::string text;
};

/// NULL, a small integer, a blob or a text.
using Value = std::variant<std::monostate, std::int8_t, std::string, Text>;
using Row = std::vector<Value>;

/// A database of one table without indexes. `columns` is as in CREATE TABLE. Throws unless the
/// rows fit into 4 KiB.
std::string database(const std::string& table, std::string_view columns,
                     const std::vector<Row>& rows);

}  // namespace devbox::certs::sqlite
