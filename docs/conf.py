"""Sphinx's settings. `sphinx-build -W docs site` builds the manual."""

import re
from dataclasses import is_dataclass

from sklearn.utils import discovery

import gpuselect

project = "gpuselect"
release = gpuselect.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
templates_path = ["templates"]
exclude_patterns = ["templates"]
myst_heading_anchors = 3
smartquotes_action = "De"  # dashes and dots only, so that a quoted value can be copied into code

default_role = "py:obj"
add_module_names = False
strip_signature_backslash = True  # so that a fitted attribute keeps its last underscore
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autodoc_member_order = "groupwise"
python_maximum_signature_line_length = 100
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False

SCIKIT_LEARN = "https://scikit-learn.org/stable/modules/generated"
THEIR_NAME = re.compile(r"(scikit-learn(?: [\d.]+)?'s\s)`(\w+)`")
THEIRS = dict(discovery.all_estimators() + discovery.all_functions())


def link_to_scikit_learn(app, what, name, documented, options, lines):
    """A docstring gives only what differs from scikit-learn's, so the rest is a click away."""

    def link(match):
        if match[2] not in THEIRS:
            return match[0]
        package = THEIRS[match[2]].__module__.partition("._")[0]
        return f"{match[1]}`{match[2]} <{SCIKIT_LEARN}/{package}.{match[2]}.html>`__"

    lines[:] = THEIR_NAME.sub(link, "\n".join(lines)).split("\n")


def skip_foreign_methods(app, what, name, member, skip, options):
    function = getattr(member, "fget", member)
    module = getattr(function, "__module__", None) or ""
    return True if callable(function) and not module.startswith(project) else None


def hide_constructors_of_results(app, what, name, documented, options, signature, returns):
    is_result = what == "class" and (is_dataclass(documented) or issubclass(documented, tuple))
    return ("", None) if is_result else None


def setup(app):
    app.connect("autodoc-process-docstring", link_to_scikit_learn)
    app.connect("autodoc-process-signature", hide_constructors_of_results)
    app.connect("autodoc-skip-member", skip_foreign_methods)
