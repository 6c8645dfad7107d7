"""Which stored fields are predicted, which are constant inputs, and what each is called."""

from collections.abc import Collection

from surrogate_common.errors import InvalidOption, unknown_name

from .contents import Contents
from .settings import ImportSettings


def name_fields(
    contents: Contents, settings: ImportSettings, known: Collection[str], without: Collection[str] = ()
) -> tuple[dict[str, str], dict[str, str]]:
    """The predicted and the constant fields, each as its stored name with ours.

    Args:
        known: other arrays, to suggest for a name that is not found.
        without: stored fields to pass over.
    """
    stored = {name: variable for name, (variable, _) in contents.channels.items() if name not in without}
    timed = [name for name, variable in stored.items() if "time" in (variable.axes or ())] or list(stored)
    given = settings.names
    renamed = dict(zip(timed, given, strict=True)) if len(given) == len(timed) else {}
    aliases = {name: {name, variable.name, renamed.get(name, name)} for name, variable in stored.items()}
    for name in settings.field + settings.constant:
        if not any(name in names for names in aliases.values()):
            raise unknown_name(
                f"field in {contents.origin}", name, [*(renamed.get(n, n) for n in stored), *known]
            )
    constants = [name for name in stored if name not in timed or aliases[name] & set(settings.constant)]
    fields = [name for name in timed if name not in constants]
    if settings.field:
        fields = list(
            dict.fromkeys(name for wanted in settings.field for name in fields if wanted in aliases[name])
        )
    if not fields:
        raise InvalidOption(
            f"No field in {contents.origin} is left to predict.", "Check --field and --constant."
        )
    if given and not renamed:
        if len(given) != len(fields):
            raise InvalidOption(
                f"--field-names gives {len(given)} names for the fields {', '.join(fields)}.",
                "Give one each.",
            )
        renamed = dict(zip(fields, given, strict=True))
    ours = {name: storable(renamed.get(name, name)) for name in fields + constants}
    if len(set(ours.values())) < len(ours):
        raise InvalidOption(
            f"Two fields share a name: {', '.join(ours.values())}.", "Give --field-names that differ."
        )
    return {name: ours[name] for name in fields}, {name: ours[name] for name in constants}


def normal_components(contents: Contents, settings: ImportSettings) -> list[str]:
    """The vectors' components that point out of the grid, other than those asked for or given a name."""
    if len(settings.names) == len(contents.channels):
        return []
    asked = settings.field + settings.constant
    normals = (label for v in contents.variables if v.normals for label in v.labels[-v.normals :])
    return [label for label in normals if label not in asked]


def storable(name: str) -> str:
    """HDF5 reads slashes, and a lone dot, as a path."""
    return name.replace("/", "_").replace("\0", "") if name.strip(". ") else "unnamed"
