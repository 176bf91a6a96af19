"""The figures printed in Tables 1 to 5 of Iqbal, Ogundimu and Rubio (2025)."""

from pathlib import Path

import pandas as pd

_HERE = Path(__file__).parent
SIMULATIONS = pd.read_csv(_HERE / "simulations.csv", index_col=[0, 1, 2, 3]).sort_index()
APPLICATIONS = pd.read_csv(_HERE / "applications.csv", index_col=[0, 1, 2]).sort_index()
