devbox_folder(proxy devbox_audit devbox_certs)
