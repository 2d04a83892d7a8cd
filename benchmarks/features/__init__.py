"""Every feature's time and memory, by library, command and HTTP, at two sizes.

`cases.py` is the table of features. `jobs.py` takes one by each route, `inputs.py` makes its files,
`peers.py` has what it is compared with, `measuring.py` measures it and `report.py` prints it.
"""
