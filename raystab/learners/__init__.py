"""Learners: they score blinded slots, and never see the key."""
