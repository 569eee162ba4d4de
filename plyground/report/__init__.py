"""Reports: a self-contained page, figures and tables, drawn from stored records."""
