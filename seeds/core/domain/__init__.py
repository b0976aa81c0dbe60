"""The pure types and rules that both services share: the ledger, policy, reasons and orders."""
