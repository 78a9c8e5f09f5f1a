"""The one owner of output folders.

Every command writes through a `folder`: an `analysis_folder` or a `view_folder`. It keeps a `record` of what was
written, and never removes or replaces any other file. `version_1` works out that record for the folders of the first
release, which kept none.
"""
