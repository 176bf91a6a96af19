"""The models that users build or load."""
