"""Just enough of other MLIR dialects to read them, for `bcast-import-linalg`.

xDSL lacks `hfusion` and the `linalg.elemwise_*` ops, and its comparisons, selects and integer
conversions take no tensors. These ops hold what the text says and verify nothing: the importer
checks what it uses, and reads xDSL's own ops and unregistered ones in the same way, by name.
"""
