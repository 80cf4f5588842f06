# DEVBOX_SANITIZE instruments every target. tests/sanitizers.cpp has the settings for run time.
set(DEVBOX_SANITIZE "" CACHE STRING "Sanitizers: address (ASan and UBSan), thread, or none if empty")

# Linked dynamically, UBSan beside ASan ignores log_path. Its check of virtual calls needs a free
# descriptor, and reports a sound object when there is none.
if(DEVBOX_SANITIZE STREQUAL address)
  set(checks -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  set(runtimes -static-libasan -static-libubsan)
elseif(DEVBOX_SANITIZE STREQUAL thread)
  set(checks -fsanitize=thread)
  set(runtimes -static-libtsan)
  add_link_options(LINKER:--wrap=_ZN11__sanitizer21internal_start_threadEPFPvS0_ES0_)
elseif(DEVBOX_SANITIZE STREQUAL fuzzer)  # For scripts/fuzz, with clang.
  set(checks -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  # clang mangles one of fmt's templates otherwise than the GCC that built the library.
  add_compile_definitions(FMT_HEADER_ONLY)
elseif(DEVBOX_SANITIZE)
  message(FATAL_ERROR "DEVBOX_SANITIZE is \"${DEVBOX_SANITIZE}\": it takes address, thread or fuzzer")
else()
  return()
endif()

# -Og compiles as quickly as -O0. Warnings are the release build's to give: here they are unsound.
add_compile_options(${checks} -Og -g1 -fno-omit-frame-pointer -w)
add_link_options(${checks} "$<$<CXX_COMPILER_ID:GNU>:${runtimes}>")
