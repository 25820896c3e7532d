"""Running a past session again."""
