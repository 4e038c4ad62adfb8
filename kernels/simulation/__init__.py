"""Playing a policy against an environment: the loop over rounds, blocks and seeds."""
