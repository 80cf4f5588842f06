#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

/// The fields of a plain struct, without a list of them. Boost.PFR does the same, but takes seconds
/// to compile for each struct that has no default value.
namespace devbox::sys::ipc::detail {

inline constexpr std::size_t most_fields = 20;

struct AnyField {
  template <typename Field>
  operator Field() const;
};

/// The most initializers that `T` takes. A wrong count does not compile in `fields_of`.
template <typename T, std::size_t... places>
constexpr std::size_t count_fields(std::index_sequence<places...>) {
  if constexpr (sizeof...(places) == 0 || requires { T{(void(places), AnyField())...}; }) {
    return sizeof...(places);
  } else {
    return count_fields<T>(std::make_index_sequence<sizeof...(places) - 1>());
  }
}

/// A tuple of references to the fields of `value`, in their order.
template <typename T>
auto fields_of([[maybe_unused]] const T& value) {
  constexpr std::size_t count = count_fields<T>(std::make_index_sequence<most_fields>());
  static_assert(count > 0 || std::is_empty_v<T>, "this type cannot travel between processes");
#define DEVBOX_TIE(size, ...)          \
  if constexpr (count == (size)) {     \
    const auto& [__VA_ARGS__] = value; \
    return std::tie(__VA_ARGS__);      \
  }
  if constexpr (count == 0) return std::tuple();
  DEVBOX_TIE(1, a)
  DEVBOX_TIE(2, a, b)
  DEVBOX_TIE(3, a, b, c)
  DEVBOX_TIE(4, a, b, c, d)
  DEVBOX_TIE(5, a, b, c, d, e)
  DEVBOX_TIE(6, a, b, c, d, e, f)
  DEVBOX_TIE(7, a, b, c, d, e, f, g)
  DEVBOX_TIE(8, a, b, c, d, e, f, g, h)
  DEVBOX_TIE(9, a, b, c, d, e, f, g, h, i)
  DEVBOX_TIE(10, a, b, c, d, e, f, g, h, i, j)
  DEVBOX_TIE(11, a, b, c, d, e, f, g, h, i, j, k)
  DEVBOX_TIE(12, a, b, c, d, e, f, g, h, i, j, k, l)
  DEVBOX_TIE(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  DEVBOX_TIE(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  DEVBOX_TIE(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  DEVBOX_TIE(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  DEVBOX_TIE(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  DEVBOX_TIE(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  DEVBOX_TIE(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  DEVBOX_TIE(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
#undef DEVBOX_TIE
}

}  // namespace devbox::sys::ipc::detail
