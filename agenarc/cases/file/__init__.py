"""The case file: its model, its rows and its placeholders."""
