devbox_folder(sys fmt::fmt Threads::Threads OpenSSL::Crypto ${CMAKE_DL_LIBS})
