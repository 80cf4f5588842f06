devbox_folder(audit devbox_config)
