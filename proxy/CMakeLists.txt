pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)

devbox_folder(proxy devbox_audit devbox_certs Boost::url OpenSSL::SSL PkgConfig::nghttp2)
# Asio and Beast are compiled once, in io/asio.cpp and http1/head_parser.cpp.
target_compile_definitions(devbox_proxy PUBLIC
  BOOST_ASIO_SEPARATE_COMPILATION BOOST_BEAST_SEPARATE_COMPILATION
  BOOST_ASIO_NO_DEPRECATED BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE=8)
# When it inlines only one of them, g++ takes Asio's operators for coroutine frames for a mismatch.
target_compile_options(devbox_proxy PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete>)
