"""The one fold: events in, and reader, article, reader-by-article and context features out."""
