"""Who may enter where and when. Nothing here loads the libraries that training needs."""
