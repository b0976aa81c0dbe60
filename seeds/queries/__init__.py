"""Facts and typed answers, read from a mirror by the services, commands and routes alike."""
