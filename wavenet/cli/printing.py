"""`--json`, for the commands that only read."""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass
from typing import Any

from wavenet.config.settings import option
from wavenet.config.values import boolean

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PrintOptions:
    json: bool = option(False, boolean, "print JSON, and nothing else, to stdout", is_recent=True)


def print_json(values: dict[str, Any]) -> None:
    log.info(json.dumps(values, indent=2))
