"""The Verifier, which judges results and announces what the ledger did."""
