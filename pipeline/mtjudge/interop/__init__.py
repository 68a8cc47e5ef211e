"""The import and export of other tools' files. `formats` has a module for each format.

An import goes through `inputs`, `file_reader`, `version_choice` and `importer`.
"""
