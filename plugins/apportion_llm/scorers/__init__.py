"""Scorers, which turn generated text into a payoff. Each depends on its own two texts only."""
