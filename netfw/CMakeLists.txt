devbox_folder(netfw devbox_config)
