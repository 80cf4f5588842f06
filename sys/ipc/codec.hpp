#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sys/descriptor.hpp"
#include "sys/error.hpp"
#include "sys/ipc/struct_fields.hpp"

/// Turns a value into bytes and descriptors, and back. A value is made of:
///
/// - `bool`, integers, `std::chrono::duration`s, and scoped enums with values from 0 to 63;
/// - `std::string` and `std::filesystem::path`, with any bytes in them;
/// - `Descriptor`, which may be empty; the receiver gets a copy, and the sender keeps its own;
/// - a class with `text()` and a static `parse(text)` that returns an optional;
/// - `std::optional`, `std::pair`, and containers such as `std::vector` and `std::map`;
/// - plain structs of up to 20 of these, whose fields are found by the compiler.
///
/// Decoding believes nothing. It makes only values that the types allow, or throws `Malformed`.
namespace devbox::sys::ipc {

/// The peer sent what no encoder makes.
class Malformed : public Error {
 public:
  Malformed() : Error("a message between devbox's processes is malformed") {}
};

struct Encoder {
  void number(std::uint64_t value);
  void text(std::string_view value);
  void descriptor(const Descriptor& value);

  std::string bytes;
  std::vector<int> descriptors;  ///< Still owned by the value.
};

class Decoder {
 public:
  /// It takes from `descriptors`. Both must outlive it.
  Decoder(std::string_view bytes, std::vector<Descriptor>& descriptors)
      : rest_(bytes), descriptors_(descriptors) {}

  std::uint64_t number(std::uint64_t highest);
  /// A number of things that follow, each in at least one byte.
  std::size_t count();
  std::string_view text();
  /// Throws a `Shortage` if it did not arrive, as when this process has too many open.
  Descriptor descriptor();
  /// Throws if anything is left.
  void finish() const;

 private:
  std::string_view rest_;
  std::vector<Descriptor>& descriptors_;
  std::size_t taken_ = 0;
};

namespace detail {

template <typename T, template <typename...> typename Template>
inline constexpr bool is_a = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <typename T>
concept Text = std::same_as<T, std::string> || std::same_as<T, std::filesystem::path>;

template <typename T>
concept Parsed = requires(const T& value) {
  { T::parse(value.text()) } -> std::same_as<std::optional<T>>;
};

/// The one template argument in a `__PRETTY_FUNCTION__`, which ends in "[... T = ARGUMENT]".
constexpr std::string_view argument_in(std::string_view function) {
  function.remove_suffix(1);
  return function.substr(function.find(" = ") + 3);
}

/// Compilers spell a value that no enumerator has as a cast: "(Mode)7".
template <auto value>
constexpr bool is_enumerator() {
  const std::string_view spelling = argument_in(__PRETTY_FUNCTION__);
  const char before_digits = spelling[spelling.find_last_not_of("0123456789")];
  return before_digits != ')';
}

template <typename Enum, std::size_t... values>
constexpr std::uint64_t enumerator_bits(std::index_sequence<values...>) {
  return ((std::uint64_t{is_enumerator<static_cast<Enum>(values)>()} << values) | ...);
}

}  // namespace detail

/// The name under which a message travels.
template <typename T>
constexpr auto name_of() {
  return detail::argument_in(__PRETTY_FUNCTION__);
}

template <typename T>
void encode(Encoder& out, const T& value) {
  using namespace detail;
  if constexpr (std::is_enum_v<T> || std::unsigned_integral<T>) {
    out.number(static_cast<std::uint64_t>(value));
  } else if constexpr (std::signed_integral<T>) {
    out.number(static_cast<std::make_unsigned_t<T>>(value));
  } else if constexpr (is_a<T, std::chrono::duration>) {
    encode(out, value.count());
  } else if constexpr (Text<T>) {
    out.text(static_cast<const std::string&>(value));
  } else if constexpr (std::same_as<T, Descriptor>) {
    out.descriptor(value);
  } else if constexpr (Parsed<T>) {
    out.text(value.text());
  } else if constexpr (is_a<T, std::optional>) {
    out.number(value.has_value());
    if (value) encode(out, *value);
  } else if constexpr (is_a<T, std::pair>) {
    encode(out, value.first);
    encode(out, value.second);
  } else if constexpr (std::ranges::sized_range<T>) {
    out.number(value.size());
    for (const auto& item : value) encode(out, item);
  } else {
    static_assert(std::is_aggregate_v<T>, "this type cannot travel between processes");
    std::apply([&](const auto&... fields) { (encode(out, fields), ...); }, fields_of(value));
  }
}

template <typename T>
T decode(Decoder& in) {
  using namespace detail;
  if constexpr (std::is_enum_v<T>) {
    constexpr std::uint64_t valid = enumerator_bits<T>(std::make_index_sequence<64>());
    const std::uint64_t value = in.number(63);
    if ((valid >> value & 1) == 0) throw Malformed();
    return static_cast<T>(value);
  } else if constexpr (std::unsigned_integral<T>) {
    return static_cast<T>(in.number(std::numeric_limits<T>::max()));
  } else if constexpr (std::signed_integral<T>) {
    return static_cast<T>(decode<std::make_unsigned_t<T>>(in));
  } else if constexpr (is_a<T, std::chrono::duration>) {
    return T(decode<typename T::rep>(in));
  } else if constexpr (Text<T>) {
    return T(in.text());
  } else if constexpr (std::same_as<T, Descriptor>) {
    return in.descriptor();
  } else if constexpr (Parsed<T>) {
    std::optional<T> value = T::parse(in.text());
    if (!value) throw Malformed();
    return *std::move(value);
  } else if constexpr (is_a<T, std::optional>) {
    return decode<bool>(in) ? T(decode<typename T::value_type>(in)) : T();
  } else if constexpr (is_a<T, std::pair>) {
    // Braces evaluate from left to right.
    return T{decode<std::remove_const_t<typename T::first_type>>(in),
             decode<typename T::second_type>(in)};
  } else if constexpr (std::ranges::sized_range<T>) {
    T items;
    for (std::size_t left = in.count(); left > 0; --left)
      items.insert(items.end(), decode<typename T::value_type>(in));
    return items;
  } else {
    return [&]<typename... Fields>(std::tuple<const Fields&...>*) {
      return T{decode<Fields>(in)...};
    }(static_cast<decltype(fields_of(std::declval<T>()))*>(nullptr));
  }
}

}  // namespace devbox::sys::ipc
