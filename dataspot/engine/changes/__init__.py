"""`--since`: checking only the files that are new or changed since an earlier report."""
