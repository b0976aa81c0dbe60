"""`demo`: a real relay, both services and a few newcomers."""
