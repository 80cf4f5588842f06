pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
find_package(simdjson REQUIRED)

devbox_folder(proxy devbox_audit devbox_certs Boost::url OpenSSL::SSL PkgConfig::nghttp2
              simdjson::simdjson)
target_link_libraries(devbox_proxy PUBLIC asio_settings)
# When it inlines only one of them, g++ takes Asio's operators for coroutine frames for a mismatch.
target_compile_options(devbox_proxy PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete>)
