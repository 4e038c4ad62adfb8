"""What a kernel reports, as bits that can be combined."""

OK = 0
NOT_CONVERGED = 1  # a fit ran out of steps
SINGULAR = 2  # precision is lost
UPDATED = 4  # the policy has changed
NEEDS_ROOM = 8  # see `has_room`
FAILED = 16  # a user's code has failed
PAUSED = 32  # a simulation has returned before its end, and may go on
REFUSED = 64  # the input does not fit
# After one of these, a kernel returns at once.
HALTED = SINGULAR | NEEDS_ROOM | FAILED | PAUSED | REFUSED
