"""ParaView's `.pvd`: a list of VTK files with their times."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from surrogate_common.errors import Unreadable

from ..contents import Contents, decoding
from . import vtk


def read(path: Path) -> list[Contents]:
    """One part for each frame that is listed."""
    frames = []
    for number, entry in enumerate(ElementTree.parse(path).iter("DataSet")):
        file = path.parent / entry.attrib["file"].replace("\\", "/")
        is_whole = entry.get("part", "0") in ("", "0")
        if not (file.suffix.lower() in vtk.ENDINGS and file.is_file() and is_whole):
            raise Unreadable(
                f"{path} lists {file}, which is missing, or is not a whole frame in one VTK file.",
                "Copy the frames with it, and save each as a single piece.",
            )
        with decoding(file):
            (frame,) = vtk.read(file)
        times = np.array([float(entry.get("timestep", number))])
        variables = tuple(replace(variable, file=file) for variable in frame.variables)
        frame = replace(
            frame, path=path, variables=variables, part=f"frame {number}", times=times, linked=(file,)
        )
        frames.append(frame if "timestep" in entry.attrib else replace(frame, placeholders=("frame_time",)))
    if not frames:
        raise Unreadable(f"{path} lists no frame.", "Check that the solver wrote any.")
    return frames
