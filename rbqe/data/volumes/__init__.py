"""Volumes: NIfTI, NRRD and MetaImage files, DICOM series, their place in space, and their slices."""
