include(GNUInstallDirs)
set(share ${CMAKE_INSTALL_DATADIR})
set(generated ${CMAKE_CURRENT_BINARY_DIR})

install(TARGETS devbox)
install(CODE "
  set(PROGRAM [[$<TARGET_FILE:devbox>]])
  set(OUTPUT [[${generated}]])
  include([[${CMAKE_CURRENT_SOURCE_DIR}/generate.cmake]])")
install(FILES ${generated}/devbox.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/devbox.schema.json ${generated}/config.schema.json apparmor
        DESTINATION ${share}/devbox)
install(FILES completions/devbox.bash DESTINATION ${share}/bash-completion/completions RENAME devbox)
install(FILES completions/devbox.fish DESTINATION ${share}/fish/vendor_completions.d)
# Debian's zsh reads the second directory below /usr, and others the first.
foreach(directory site-functions vendor-completions)
  install(FILES completions/devbox.zsh DESTINATION ${share}/zsh/${directory} RENAME _devbox)
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The devbox project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "rootless sandbox for coding agents and dev tools")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Runs a command with the project in reach and nothing else: no host\ncredentials, no network beyond the project's policy, and a log of what it tried.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What dpkg-shlibdeps cannot see: programs, and libraries that are loaded on first use.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "bubblewrap (>= 0.6), passt, libnftables1, ca-certificates, libhyperscan5 | libvectorscan5, zlib1g, libbrotli1, libzstd1, libcurl4, libarchive13")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "git, lz4, podman (>= 5), qemu-system-x86, skopeo, uidmap, virtiofsd, xdg-dbus-proxy")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst
                                       ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
