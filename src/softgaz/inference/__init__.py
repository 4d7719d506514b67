"""Running a trained `plus` model in NumPy, and overriding its predictions. No DyNet."""
