"""What the record of an output folder says about one file or subfolder."""

from typing import Literal, NamedTuple

Role = Literal["result", "work", "part", "view", "derived"]
"""
result: a file of a finished analysis, such as a fit or a study.
work: a file from which an analysis resumes.
part: a subfolder in which an analysis ran another one, as a sweep runs its fits.
view: a file that was made from a finished result, such as a figure or an export.
derived: a subfolder whose content was made from the result in this folder.
"""
SUBFOLDER_ROLES = ("part", "derived")


class Entry(NamedTuple):
    """`name` is relative to the folder. `identity` is that of the analysis which the file belongs to or was made from.

    For a subfolder, `command` is the one that wrote inside it. Work files and subfolders have no checksum.
    A file that `may_be_edited` might hold something of the user's, so it is moved aside and never deleted.
    """

    name: str
    role: Role
    command: str
    identity: str
    sha256: str = ""
    may_be_edited: bool = False
