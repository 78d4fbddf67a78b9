"""What is tested: features, alone or in groups. Fixed without the key."""
