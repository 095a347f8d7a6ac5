def files_holding(folder, *texts):
    """Names of the files under a folder whose bytes hold any of the texts."""
    needles = [text.encode() for text in texts]
    files = [path for path in folder.rglob("*") if path.is_file()]
    return sorted(path.name for path in files if any(needle in path.read_bytes() for needle in needles))
