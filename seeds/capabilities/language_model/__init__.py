"""Fetch and run the language model. Only its worker process imports numpy and the like."""
