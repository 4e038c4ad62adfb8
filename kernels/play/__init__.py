"""What a policy is given and must provide, and playing it round by round."""
