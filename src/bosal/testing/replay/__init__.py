"""Running a past session again, and turning one into a scenario."""
