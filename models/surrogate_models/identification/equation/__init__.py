"""Finding a partial differential equation that the frames obey. docs/equation.md describes how."""
