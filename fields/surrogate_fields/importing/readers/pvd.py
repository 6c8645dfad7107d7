"""ParaView's `.pvd`: a list of VTK files with their times."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from surrogate_common.errors import BadInput

from ..contents import Contents
from . import READERS, read_file


def read(path: Path) -> list[Contents]:
    frames = []
    for number, entry in enumerate(ElementTree.parse(path).iter("DataSet")):
        file = path.parent / entry.attrib["file"].replace("\\", "/")
        if (
            READERS.get(file.suffix.lower()) != "vtk"
            or not file.is_file()
            or entry.get("part", "0") not in ("", "0")
        ):
            raise BadInput(
                f"{path} lists {file}, which is missing, or is not a whole frame in one VTK file.",
                "Copy the frames with it, and save each as a single piece.",
            )
        (frame,) = read_file(file)
        times = np.array([float(entry.get("timestep", number))])
        variables = tuple(replace(variable, file=file) for variable in frame.variables)
        frame = replace(
            frame, path=path, variables=variables, part=f"frame {number}", times=times, linked=(file,)
        )
        frames.append(frame if "timestep" in entry.attrib else replace(frame, placeholders=("frame_time",)))
    if not frames:
        raise BadInput(f"{path} lists no frame.", "Check that the solver wrote any.")
    return frames
