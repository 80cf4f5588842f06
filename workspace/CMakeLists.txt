devbox_folder(workspace devbox_config nlohmann_json::nlohmann_json)
