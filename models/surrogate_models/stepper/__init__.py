"""One time step, constraints(core + network), and the parts around the network."""
