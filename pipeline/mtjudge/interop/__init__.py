"""The import and export of other tools' files. `formats` has a module for each format.

An import goes through `inputs`, `file_reader`, `bench_check`, `version_choice` and `importer`.
"""
