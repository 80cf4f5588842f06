devbox_folder(sys fmt::fmt Threads::Threads OpenSSL::Crypto)
