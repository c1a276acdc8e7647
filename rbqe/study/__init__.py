"""How well each referee predicts the primary's failures, from a scores table alone."""
