"""One row's log density under each error family, as PyTensor graphs."""
