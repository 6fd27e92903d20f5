exports_files([
    "bundle.py",
    "notices.py",
])
