devbox_folder(sandbox devbox_netfw)
