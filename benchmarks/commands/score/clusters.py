"""`jink score clusters`: Optical Flow Clustering beside scikit-learn's methods."""

from typing import Optional

import click

from ....runtime.cli.options import emit_json, json_option
from ....runtime.cli.scene_options import held_out_seed_option
from ....runtime.sim.scenes.options import SimOptions

_LEGEND = """\
TP       the share of the ball that the incoming region covers (equation 15)
FP       the rest of the region, over the ball's area
FP perf  that rest's distances from the ball, in diagonals, over the area covered (equation 16)
missed   frames whose region misses the ball: their TP is 0, and they have no FP performance"""


@click.command("clusters")
@click.option(
    "--throws", default=25, show_default=True, type=click.IntRange(1, 1000), help="Eight frames each."
)
@held_out_seed_option
@click.option("--fps", default=30.0, show_default=True, help="Frames a second.")
@click.option(
    "--clusters",
    default=6,
    show_default=True,
    type=click.IntRange(2, 20),
    help="How many the peers look for.",
)
@click.option("--peers/--no-peers", default=True, help="Score scikit-learn's methods too.")
@json_option
def command(throws: int, first_seed: int, fps: float, clusters: int, peers: bool, as_json: bool) -> None:
    """Measure how well each way of clustering flows finds a thrown ball."""
    options = SimOptions(fps=fps)

    from tqdm import tqdm

    from ...mono.balls import PAIRS_A_THROW, pairs_of_throws
    from ...mono.clusters import compare

    pairs = pairs_of_throws(throws, first_seed, options)
    bar = tqdm(pairs, total=throws * PAIRS_A_THROW, unit="frame", leave=False, disable=as_json or None)
    rows = compare(bar, clusters if peers else None)
    if as_json:
        for row in rows:
            emit_json(row)
        return
    click.echo(f"{'':<31}{'TP':>6}{'FP':>7}{'FP perf':>9}{'missed':>8}{'ms':>9}")
    for row in rows:
        method = f"{row['algorithm']:<9}{row['distance'] or '':<13}{row['reduction'] or '':<9}"
        performance: Optional[float] = row["fp_performance"]
        shown = "-" if performance is None else f"{performance:.4f}"
        click.echo(f"{method}{row['tp']:>6.2f}{row['fp']:>7.2f}{shown:>9}{row['missed']:>8}{row['ms']:>9.3f}")
    click.echo(f"\n{rows[0]['frames']} frames\n{_LEGEND}")
