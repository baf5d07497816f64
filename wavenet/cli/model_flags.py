"""The flags of the commands that read a trained model."""

from __future__ import annotations

from wavenet.cli.arguments import Parser
from wavenet.spec.values import boolean, one_of, text_value


def add_model_flags(parser: Parser, generates: bool = False) -> None:
    parser.section("model")
    parser.flag("--wavenet_params", text_value, "for a checkpoint that has none beside it", True)
    parser.flag(
        "--averaged",
        boolean,
        "use the moving average of the weights, if the run kept one (default: true)",
        default=True,
    )
    if generates:
        parser.flag(
            "--precision",
            one_of("float32", "fast"),
            "float32, or fast for 8-bit weights (default: float32)",
            default="float32",
            metavar="NAME",
        )
