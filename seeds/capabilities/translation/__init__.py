"""`transform.text.demo`: its phrases, and how an answer's meaning is read."""
