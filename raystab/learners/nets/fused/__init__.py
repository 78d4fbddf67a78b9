"""A stack as CPU kernels. Batches, tiles and scratch space are padded to whole vectors."""
