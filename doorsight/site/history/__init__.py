"""What was fetched from the doors. Nothing here loads the libraries that training needs."""
