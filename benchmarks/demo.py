"""The demo's training under both recipes: the whole command, and its held-out loss."""

from __future__ import annotations

from benchmarks.harness import LINEAR, scratch, train


def main() -> None:
    with scratch():
        train("--demo", "--num_steps", 1)  # Fills the caches of audio and of the sampler.
        seconds = {}
        for recipe in ("classic", "fast"):
            watched, rows = train("--demo", *(LINEAR if recipe == "fast" else ()), recipe=recipe)
            seconds[recipe] = watched.seconds
            in_steps = sum(row["seconds"] for row in rows)
            print(
                f"{recipe}: {watched.seconds:.0f} s, of which {in_steps:.0f} "
                f"in steps; held-out loss {rows[-1]['validation_loss']:.4f}"
            )
        print(f"fast takes {seconds['fast'] / seconds['classic']:.0%} of the time")


if __name__ == "__main__":
    main()
