"""The reading half (intake, reconciler, checker) and the writing half (the two services)."""
