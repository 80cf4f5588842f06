devbox_folder(certs devbox_config OpenSSL::SSL)
