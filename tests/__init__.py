import os

# Commands read a default settings file in this folder, and `init` writes one. Nothing can exist
# below the null device, so no test or benchmark touches the real user's file.
os.environ["XDG_CONFIG_HOME"] = os.devnull
