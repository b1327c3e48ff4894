"""The small files that are written without a compiler, for each format."""

__all__ = ["ar", "coff", "elf", "macho"]
