pkg_check_modules(NFTABLES REQUIRED libnftables)
pkg_check_modules(MNL REQUIRED IMPORTED_TARGET libmnl)

devbox_folder(netfw devbox_config PkgConfig::MNL)
# libnftables is loaded at run time, by the helper alone.
target_include_directories(devbox_netfw SYSTEM PRIVATE ${NFTABLES_INCLUDE_DIRS})
