"""Which release of ansible-core runs."""

from __future__ import annotations

from ansible import release

# Before 2.19 any text is a template unless it is marked unsafe. Since then none is, unless it is marked trusted.
BEFORE_2_19 = tuple(map(int, release.__version__.split(".")[:2])) < (2, 19)
