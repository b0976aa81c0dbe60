"""The TaskRequester, which issues tasks and tells agents how they stand."""
