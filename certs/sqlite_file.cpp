#include "certs/sqlite_file.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "certs/big_endian.hpp"

namespace devbox::certs::sqlite {
namespace {

constexpr std::size_t page_size = 4096;
constexpr std::size_t largest_record = page_size - 35;  // A larger one spills to other pages.
constexpr char table_leaf = 13;
constexpr std::int8_t table_page = 2;

/// Seven bits to a byte. Nothing in one page needs more than two.
std::string varint(std::size_t value) {
  return value < 0x80 ? big_endian(value, 1)
                      : big_endian(0x80 | value >> 7, 1) + varint(value & 0x7F);
}

/// A header of serial types, which counts its own size, and then the values (section 2.1).
std::string record(const Row& row) {
  std::string types;
  std::string values;
  for (const Value& value : row) {
    if (const auto* number = std::get_if<std::int8_t>(&value)) {
      types += varint(1);
      values += static_cast<char>(*number);
    } else if (const auto* blob = std::get_if<std::string>(&value)) {
      types += varint(12 + 2 * blob->size());
      values += *blob;
    } else if (const auto* text = std::get_if<Text>(&value)) {
      types += varint(13 + 2 * text->text.size());
      values += text->text;
    } else {
      types += varint(0);
    }
  }
  return varint(types.size() + varint(types.size() + 1).size()) + types + values;
}

/// Pointers grow from the start of a page, and the cells that they name from its end (section 1.6).
std::string leaf_page(const std::string& file_header, const std::vector<Row>& rows) {
  std::string pointers;
  std::string cells;
  std::size_t row_id = 0;
  for (const Row& row : rows) {
    const std::string payload = record(row);
    cells.insert(0, varint(payload.size()) + varint(++row_id) + payload);
    pointers += big_endian(page_size - cells.size(), 2);
  }
  std::string page = file_header + table_leaf + big_endian(0, 2) + big_endian(rows.size(), 2) +
                     big_endian(page_size - cells.size(), 2) + '\0' + pointers;
  if (page.size() + cells.size() > largest_record) throw std::length_error("rows outgrow a page");
  page.resize(page_size - cells.size());
  return page + cells;
}

/// Section 1.3. The fields left out are zero.
std::string file_header() {
  std::string header = "SQLite format 3";
  header.resize(100);
  const auto set = [&](std::size_t offset, std::size_t size, std::uint32_t value) {
    header.replace(offset, size, big_endian(value, size));
  };
  set(16, 2, page_size);
  set(18, 2, 0x0101);    // A rollback journal, for writing and for reading.
  set(21, 3, 0x402020);  // The payload fractions, which the format fixes.
  set(44, 4, 4);         // The schema format.
  set(56, 4, 1);         // UTF-8.
  return header;
}

}  // namespace

std::string database(const std::string& table, std::string_view columns,
                     const std::vector<Row>& rows) {
  const Row schema{Text{"table"}, Text{table}, Text{table}, table_page,
                   Text{fmt::format("CREATE TABLE {} ({})", table, columns)}};
  return leaf_page(file_header(), {schema}) + leaf_page({}, rows);
}

}  // namespace devbox::certs::sqlite
