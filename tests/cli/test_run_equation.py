"""`surrogate run` on frames that obey an equation, with a field whose name is markup."""

import html

from cli.invoking import save_simulations, surrogate
from known_equations import integrate, laplacian, smooth

NAME = "<b>[red]"


def test_the_terminal_and_the_report_show_the_equation_and_say_that_it_is_a_fit(tmp_path):
    def simulate(rng, frames):
        return integrate(lambda u: 0.5 * laplacian(u, [1]) - 0.25 * u**3, [smooth(rng, 48)], 0.2, frames)

    file = save_simulations(tmp_path / "runs.npy", simulate, frames=20)
    words = ("run", file, "--axes", "sim,time,field,x", "--time-step", 0.2, "--field-names", NAME)
    words += ("--boundary", "periodic", "--steps", 1000, "--out", tmp_path / "out")
    equation = f"∂{NAME}/∂t = 0.5 ∇²{NAME} − 0.25 {NAME}³"
    for shown in (surrogate(*words).output, surrogate(*words).output):  # the second trains nothing
        assert equation in shown and "is a fit" in shown
    page = (tmp_path / "out" / "report.html").read_text()
    assert html.escape(equation) in page and "It is the whole model." in page
