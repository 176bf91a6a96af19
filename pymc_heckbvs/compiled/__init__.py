"""From PyTensor graphs and Python loops to cached machine code. No statistics lives here."""
