"""Redraws docs/images/ from the code in docs/pictures.md."""

import re
from pathlib import Path

DOCS = Path(__file__).parent
CODE_AND_IMAGE = re.compile(r"```python\n(.*?)```.*?\((images/.*?)\)", re.DOTALL)

scope = {}
for code, image in CODE_AND_IMAGE.findall((DOCS / "pictures.md").read_text()):
    exec(code, scope)
    scope["figure"].savefig(DOCS / image, dpi=90)
