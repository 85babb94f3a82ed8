"""Finding, reading and writing the bytes of files, wherever they lie."""
