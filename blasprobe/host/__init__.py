"""The system that blasprobe runs on: processes, limits, locks, folders, cache and memory."""

__all__ = [
    "attached",
    "cache",
    "circumstances",
    "encoding",
    "files",
    "folder_update",
    "inputs",
    "limits",
    "memory",
    "output",
    "process",
    "python_shim",
    "scratch",
    "store",
    "system",
    "threads",
    "trace",
]
