"""Sphinx builds the manual and the API reference."""

project = "pymc_heckbvs"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
autodoc_member_order = "bysource"
default_role = "code"
myst_heading_anchors = 3
napoleon_use_ivar = True
