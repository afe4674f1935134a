"""Build with: sphinx-build -W docs docs/_build"""

import ridgeformula

project = "ridgeformula"
release = ridgeformula.__version__
copyright = "2027, the ridgeformula developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
default_role = "code"
html_theme = "furo"
html_title = "ridgeformula"
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False
