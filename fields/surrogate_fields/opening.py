"""Opening a dataset: one of ours, or a folder in The Well's layout as it stands."""

from pathlib import Path

from surrogate_common.errors import NotFound

from .dataset.folder import MANIFEST, Dataset, is_dataset, read_manifest


def open_dataset(path: str | Path | Dataset) -> Dataset:
    """The finished dataset in a folder. One that is open already is returned as it is."""
    if isinstance(path, Dataset):
        return path
    folder = Path(path)
    if not is_dataset(folder):
        raise NotFound(
            f"{folder} is not a dataset." if folder.exists() else f"{folder} does not exist.",
            "Make one with `surrogate generate` or `surrogate import`.",
        )
    if not (folder / MANIFEST).is_file():
        from .importing.in_place import describe_in_place  # the importer is slow to load

        return Dataset(folder, describe_in_place(folder))
    manifest = read_manifest(folder)
    if not manifest.complete:
        raise NotFound(f"The dataset {folder} is unfinished.", "Run the command that began it again.")
    return Dataset(folder, manifest)
