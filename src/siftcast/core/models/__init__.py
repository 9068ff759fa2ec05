"""The models that a search chooses from, a file each."""
