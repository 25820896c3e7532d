"""Scenarios: what a user writes to test hooks, rules, skills and servers, and what runs them."""
