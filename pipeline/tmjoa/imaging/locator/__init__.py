"""Find the condyles by matching a template of the temporal bone and one of the jaw."""
