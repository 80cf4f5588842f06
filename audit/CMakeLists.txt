find_package(simdjson REQUIRED)

devbox_folder(audit devbox_config)
target_link_libraries(devbox_audit PRIVATE simdjson::simdjson)
