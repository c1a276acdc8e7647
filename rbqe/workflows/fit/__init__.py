"""`rbqe fit`: from one model and some labelled frames to a bundle with a working gate."""
