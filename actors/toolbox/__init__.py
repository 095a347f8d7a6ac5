"""The built-in skills, written against the public skill API. They import heavy libraries only when they run."""
