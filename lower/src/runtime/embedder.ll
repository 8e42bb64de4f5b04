; What the embedder supplies for a device that irc does not drive itself.

declare ptr @irc_device_alloc(ptr, i64)

declare ptr @irc_device_free(ptr)

declare ptr @irc_to_device(ptr, ptr, i64)

declare ptr @irc_to_host(ptr, ptr, i64)

declare ptr @irc_device_variable(ptr)

declare ptr @irc_device_run(ptr, ptr, ptr)
