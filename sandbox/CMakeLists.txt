devbox_folder(sandbox devbox_netfw nlohmann_json::nlohmann_json)
