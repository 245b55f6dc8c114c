"""Run notebooks again and store their outputs: `python notebooks/refresh.py [NOTEBOOK...]`."""

import sys
from pathlib import Path

import nbclient
import nbformat

for path in sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb")):
    print(path)
    notebook = nbclient.execute(nbformat.read(path, 4), timeout=900, record_timing=False)
    for cell in notebook.cells:
        if cell.cell_type == "code":  # notices on stderr, as of compiling, are this machine's
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    nbformat.write(notebook, path)
