devbox_folder(runtime devbox_proxy devbox_sandbox)
if(DEVBOX_SANITIZE)
  target_compile_definitions(devbox_runtime PRIVATE DEVBOX_SANITIZED)
endif()
