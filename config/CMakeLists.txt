devbox_folder(config devbox_sys)
