"""`report.html`: one file that opens offline, and follows its reader's choices."""
