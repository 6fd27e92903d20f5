exports_files(["bundle.py"])
