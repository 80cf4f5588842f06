find_package(simdjson REQUIRED)
find_package(CURL 7.77 REQUIRED)

devbox_folder(audit devbox_config)
target_link_libraries(devbox_audit PRIVATE simdjson::simdjson OpenSSL::SSL)
# Its headers only: it is loaded when records first go to an OTLP collector.
target_include_directories(devbox_audit SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})

# The report's page becomes the definitions that report/assets.hpp declares.
set(assets "#include \"audit/report/assets.hpp\"\n")
foreach(type html css js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.${type})
  file(READ report/page.${type} text)
  string(APPEND assets
    "constexpr std::string_view devbox::audit::assets::page_${type} = R\"page(${text})page\";\n")
endforeach()
file(CONFIGURE OUTPUT assets.cpp CONTENT "@assets@" @ONLY)
target_sources(devbox_audit PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
