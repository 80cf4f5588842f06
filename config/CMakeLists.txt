pkg_check_modules(idn2 REQUIRED IMPORTED_TARGET libidn2)

devbox_folder(config devbox_sys PkgConfig::idn2)
