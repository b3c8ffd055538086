"""What people compute with a set: the one list of quantities that the optimisers fit and the report judges.

`series` has the kinds of quantity and their importance, `collider` the luminosities, `survey` the points at which
they are taken, and `measuring` their values for a prior and for the sets reduced from it.
"""
