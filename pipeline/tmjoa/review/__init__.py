"""`tmjoa review`: a local page to check, read and inspect joints."""
