"""The web IDE's server. The page's source is in `frontend/`, and `building` makes the page."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.visualization.building import find_page
    from agenarc.visualization.server import serve_ide
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = ["find_page", "serve_ide"]
