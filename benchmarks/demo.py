"""The demo's training under both recipes: the whole command, and its held-out loss."""

from __future__ import annotations

from benchmarks.harness import LINEAR, scratch, train

_CLASSIC = (
    "--num_steps 1500 --batch_size 6 --sample_size 1000 --learning_rate 3e-3 --checkpoint_every 250"
)


def main() -> None:
    with scratch():
        train("--demo", "--num_steps", 1)  # Fills the caches of audio and of the sampler.
        seconds = {}
        for recipe in ("classic", "fast"):
            flags = LINEAR if recipe == "fast" else _CLASSIC.split()
            watched, rows = train("--demo", *flags, recipe=recipe)
            seconds[recipe] = watched.seconds
            in_steps = sum(row["seconds"] for row in rows)
            print(
                f"{recipe}: {watched.seconds:.0f} s, of which {in_steps:.0f} "
                f"in steps; held-out loss {rows[-1]['validation_loss']:.4f}"
            )
        print(f"fast takes {seconds['fast'] / seconds['classic']:.0%} of the time")


if __name__ == "__main__":
    main()
