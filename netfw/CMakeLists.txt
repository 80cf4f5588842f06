pkg_check_modules(NFTABLES REQUIRED IMPORTED_TARGET libnftables)
pkg_check_modules(MNL REQUIRED IMPORTED_TARGET libmnl)

devbox_folder(netfw devbox_config PkgConfig::NFTABLES PkgConfig::MNL)
